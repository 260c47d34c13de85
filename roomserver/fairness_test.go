package roomserver

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parley/internal/fair"
	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/spec"
)

func TestOnePersonHoldsOnlyTheirShareOfTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Service{messages: fair.Slots{PerKey: messagesPerPerson}, agentChanges: fair.Slots{PerKey: agentChangesPerOwner}}
		// held counts the places that are taken before one is refused, each through another device.
		held := func(ctx context.Context, person spec.PersonID, kind spec.EventType, member func(int) spec.PersonID) (n int) {
			for ; n <= 2*messagesPerPerson; n++ {
				caller := new(identity.Caller)
				caller.Person.ID, caller.Member.PersonID, caller.Harness.ID = person, member(n), spec.HarnessID(fmt.Sprint(person, n))
				patient, cancel := context.WithTimeout(ctx, time.Second)
				_, err := s.admit(patient, caller, "room", &spec.Submission{Type: kind}, new(Lane))
				if cancel(); err != nil {
					break
				}
			}
			return n
		}
		as := func(person spec.PersonID) func(int) spec.PersonID { return func(int) spec.PersonID { return person } }
		anyAgent := func(int) spec.PersonID { return spec.NewAgentID("example.com") }
		for _, person := range []spec.PersonID{"flood", "bystander"} {
			require.Equal(t, messagesPerPerson, held(t.Context(), person, spec.Message, as(person)))
			require.Equal(t, 4, held(t.Context(), person, spec.MemberAdd, as(person)))
			require.Equal(t, agentChangesPerOwner, held(t.Context(), person, spec.Message, anyAgent))
			require.Positive(t, held(ledger.Urgent(t.Context()), person, spec.MemberRemove, as(person)))
		}
	})
}
