package published

import (
	"context"

	"parley/internal/identity/workloads"
	"parley/internal/ledger"
	"parley/mailbox/agents"
	"parley/spec"
)

// Cancel ends a task that has no outcome yet, and so any turn of it. Doing it twice changes nothing.
func (s *Service) Cancel(ctx context.Context, gateway *workloads.Caller, in *spec.WithBody[spec.OfA2ATask]) (spec.A2ATask, error) {
	shown, err := s.Get(ctx, gateway, &spec.WithBody[spec.OfA2ATask]{Body: spec.OfA2ATask{A2AAsker: in.Body.A2AAsker, TaskID: in.Body.TaskID}})
	if err == nil && !shown.Latest().State.Final() {
		err = s.do(ctx, in.Body.A2AAsker, ownCommit, func(tx *ledger.Tx, a asker) error {
			t, err := s.taskOf(tx.Context(), a, shown.ID)
			switch record := gateway.Record("a2a.cancel", string(a.route.GrantID)); {
			case err != nil:
			case t.state.Busy():
				agents.Withdraw(tx, record, a.route.Holder, spec.Mention{Room: a.route.Room, Event: t.request})
			case t.state.Interrupted():
				tx.Record(record)
				t.step(tx, spec.A2ACanceled, "")
			}
			return err
		})
		if err == nil {
			return s.Cancel(ctx, gateway, in)
		}
	}
	if err == nil && shown.Latest().State != spec.A2ACanceled {
		err = spec.Errorf(spec.NoChange, "the task is %s already", shown.Latest().State)
	}
	return shown, err
}
