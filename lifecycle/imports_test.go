package lifecycle_test

import (
	"go/build"
	"os"
	"slices"
	"strings"
	"testing"
)

// The list is of what is allowed, so that neither Kubernetes nor I/O can come in by another name.
func TestRulesImportNoKubernetesAndReadNoClock(t *testing.T) {
	allowed := strings.Fields(`cmp container/heap crypto/sha256 encoding/base64 encoding/binary errors fmt maps math math/bits regexp slices sort
		strconv strings time time/tzdata github.com/Masterminds/semver/v3 github.com/robfig/cron/v3`)
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range pkg.Imports {
		if !slices.Contains(allowed, path) {
			t.Errorf("the rules import %s", path)
		}
	}
	for _, file := range pkg.GoFiles {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, call := range []string{"time.Now(", "time.Since(", "time.Until(", "time.Local"} {
			if strings.Contains(string(text), call) {
				t.Errorf("%s uses %s", file, call)
			}
		}
	}
}
