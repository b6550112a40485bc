package agent_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"curfew.dev/curfew/test/internal/site"
	"curfew.dev/curfew/test/lab"
)

// Each of the agent's evictions costs the API server in step with the pods of its namespace.
func TestEvictionsWaitForAnswersOnlyInACrowdedNamespace(t *testing.T) {
	const own = 20
	for others, atOnce := range map[int]int{0: own, 780: 10} {
		t.Run(fmt.Sprint(others), func(t *testing.T) {
			s := newScene(t)
			pods := s.Client.CoreV1().Pods(s.name)
			for i := range others {
				_, err := pods.Create(t.Context(), lab.NewPod(s.name, fmt.Sprint("other-", i), "", nil), metav1.CreateOptions{})
				lab.Must(t, err)
			}
			for i := range own {
				s.pod(fmt.Sprint("web-", i), nil)
			}
			s.proxy.SetHook(site.When(isEviction, lab.Fault{Hang: true}))
			s.expire("terminationGracePeriod: 1h")
			s.start()
			sent := func() int { return len(s.removals("")) }
			s.until("evictions are sent", func() bool { return sent() >= atOnce })
			s.stays(fmt.Sprint(atOnce, " evictions are under way"), func() bool { return sent() == atOnce })

			s.proxy.SetHook(nil)
			s.proxy.Cut()
			s.proxy.Restore()
			s.phase("Drained")
		})
	}
}
