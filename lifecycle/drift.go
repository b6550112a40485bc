package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
)

// DriftPolicy says what counts as drift and how it treats protected pods.
type DriftPolicy struct {
	// Wait keeps a drifted node in service while it has a blocker, and never forces it.
	Wait bool

	// What a node that has not drifted looks like. Empty fields expect nothing.
	KubeletVersion         VersionRange
	OSImage, KernelVersion string
	Labels, KubeletConfig  map[string]string
}

// VersionRange is a set of versions, such as ">=1.34.3". The zero value holds every version.
type VersionRange struct {
	text        string
	constraints *semver.Constraints
}

// ParseVersionRange reads a range. Empty is every version.
func ParseVersionRange(s string) (VersionRange, error) {
	if s == "" {
		return VersionRange{}, nil
	}
	c, err := semver.NewConstraint(s)
	if err != nil {
		return VersionRange{}, fmt.Errorf("%s is not a version range; use one like \">=1.34.3\" or \"1.34.x\"", Quote(s))
	}
	return VersionRange{text: s, constraints: c}, nil
}

// excludes reports whether version is known to lie outside the range.
func (r VersionRange) excludes(version string) bool {
	if r.constraints == nil {
		return false
	}
	v, err := semver.NewVersion(version)
	if err != nil {
		return false
	}
	// Vendors add suffixes such as -eks-1a2b, which semver takes for a release before 1.34.3.
	return !r.constraints.Check(v) && !r.constraints.Check(semver.New(v.Major(), v.Minor(), v.Patch(), "", ""))
}

// drift returns why the node is drifted, or nothing. A fact that is unknown is no drift.
func (d *DriftPolicy) drift(n *Node) string {
	if d == nil {
		return ""
	}
	switch rec := n.OwnRecord(); {
	case n.Drifted != "":
		return "marked drifted: " + Quote(n.Drifted)
	case n.OwnGrant().Drift != "":
		return "its provisioner calls it drifted: " + Quote(n.Grant.Drift)
	case rec.RebootRequired:
		return "the host needs a reboot"
	case rec.ConfigDrift != "" && len(d.KubeletConfig) > 0:
		return rec.ConfigDrift
	case d.KubeletVersion.excludes(n.KubeletVersion):
		return mismatch("kubeletVersion", n.KubeletVersion, d.KubeletVersion.text)
	case changed(d.OSImage, n.OSImage):
		return mismatch("osImage", n.OSImage, d.OSImage)
	case changed(d.KernelVersion, n.KernelVersion):
		return mismatch("kernelVersion", n.KernelVersion, d.KernelVersion)
	}
	for _, key := range slices.Sorted(maps.Keys(d.Labels)) {
		if have, set := n.Labels[key]; !set || have != d.Labels[key] {
			return mismatch("label "+key, have, d.Labels[key])
		}
	}
	return ""
}

// configDrift compares the kubelet's configuration. A field that the file does not set is
// returned as unknown: the kubelet may well default it to the value that is expected.
func (d *DriftPolicy) configDrift(config map[string]string) (drift string, unknown []string) {
	for _, key := range slices.Sorted(maps.Keys(d.KubeletConfig)) {
		have, set := config[key]
		switch want := d.KubeletConfig[key]; {
		case !set:
			unknown = append(unknown, Quote(key))
		case drift == "" && !sameSetting(have, want):
			drift = mismatch("kubeletConfig "+Quote(key), have, want)
		}
	}
	return drift, unknown
}

func sameSetting(a, b string) bool {
	da, errA := time.ParseDuration(a)
	db, errB := time.ParseDuration(b)
	return strings.TrimSpace(a) == strings.TrimSpace(b) || errA == nil && errB == nil && da == db
}

func mismatch(what, have, want string) string {
	return fmt.Sprintf("%s is %s, not %s", what, Quote(have), Quote(want))
}
