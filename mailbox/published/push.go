package published

import (
	"cmp"
	"context"
	"slices"
	"time"

	"parley/internal/identity/workloads"
	"parley/internal/ledger"
	"parley/internal/longpoll"
	"parley/internal/store"
	"parley/spec"
)

// A callback is tried again after 1, 2, 4… seconds, for about an hour.
const maxPushFailures = 12

const (
	deliveriesPerClaim = 8
	maxPushBytes       = 16 << 10
)

// push is a row of a2a_pushes.
type push struct {
	id, task string
	sent     int64
	config   spec.A2APush
}

func (s *Service) pushes(ctx context.Context, rest string, args ...any) ([]push, error) {
	return store.List(ctx, s.db, func(row store.Row) (p push, err error) {
		var sealed []byte
		if err := row.Scan(&p.id, &p.task, &p.sent, &sealed); err != nil {
			return p, err
		}
		err = s.Key.Opaque(callbackKey, p.task).OpenJSON(sealed, &p.config)
		return p, err
	}, `SELECT p.id, p.task, p.sent, p.config FROM a2a_pushes p `+rest, args...)
}

// setPush has the callback told of the step that the task stands at too, in case that is its last.
func (s *Service) setPush(tx *ledger.Tx, t task, config spec.A2APush) error {
	others, err := s.pushes(tx.Context(), `WHERE task = $1 AND name <> $2`, t.id, config.ID)
	if err := cmp.Or(spec.CheckLine("id", config.ID, spec.MaxA2AIDRunes), err); err != nil {
		return err
	} else if len(spec.MustEncode(config)) > maxPushBytes {
		return spec.Errorf(spec.TooLarge, "a push notification config can be %d bytes", maxPushBytes)
	} else if len(others) >= spec.MaxA2APushConfigs {
		return spec.Errorf(spec.TooLarge, "a task can have %d push notification configs", spec.MaxA2APushConfigs)
	}
	tx.Write(`DELETE FROM a2a_pushes WHERE task = $1 AND name = $2`, t.id, config.ID)
	tx.Write(`INSERT INTO a2a_pushes VALUES ($1, $2, $3, $4, $5, 0, 1)`,
		spec.RandomName(), t.id, config.ID, s.Key.Opaque(callbackKey, t.id).SealJSON(config), t.position-1)
	tx.Changed(anyPush)
	return nil
}

// ChangePushes sets or removes a callback of a task, or else lists them.
func (s *Service) ChangePushes(ctx context.Context, gateway *workloads.Caller, in *spec.WithBody[spec.A2APushChange]) (list spec.A2APushList, err error) {
	asked := in.Body
	a, err := s.admit(ctx, asked.A2AAsker)
	if err != nil {
		return list, err
	}
	t, err := s.taskOf(ctx, a, asked.TaskID)
	if err != nil || t.direct {
		return list, cmp.Or(err, error(errNoSuchTask))
	}
	pushes, err := s.pushes(ctx, `WHERE task = $1 ORDER BY name`, t.id)
	for _, p := range pushes {
		list.Pushes = append(list.Pushes, p.config)
	}
	if err != nil || asked.Set == nil && !slices.ContainsFunc(list.Pushes, func(p spec.A2APush) bool { return p.ID == asked.Remove }) {
		return list, err
	}
	if asked.Set != nil {
		if err := s.pace(a, "push notification configs", 2); err != nil {
			return list, err
		}
	}
	return spec.A2APushList{}, s.do(ctx, asked.A2AAsker, ownCommit, func(tx *ledger.Tx, a asker) error {
		tx.Record(gateway.Record("a2a.callback", string(a.route.GrantID)))
		if asked.Set != nil {
			return s.setPush(tx, t, *asked.Set)
		}
		tx.Write(`DELETE FROM a2a_pushes WHERE task = $1 AND name = $2`, t.id, asked.Remove)
		return nil
	})
}

// ClaimPushes waits a while for callbacks that have steps to be told of.
func (s *Service) ClaimPushes(ctx context.Context, _ *workloads.Caller, in *spec.WithBody[spec.A2AClaim]) (due spec.A2ADeliveries, err error) {
	err = s.waiters.Await(ctx, s.Draining, spec.MaxA2AWait, func(w *longpoll.Waiter) (done bool, err error) {
		w.Watch(anyPush)
		nowMS := s.Ledger.Now().UnixMilli()
		pushes, err := s.pushes(ctx, `CROSS JOIN `+tasksWithFacts+`
			WHERE p.due_at > 0 AND p.due_at <= $1 AND t.id = p.task AND `+currentPosition+` > p.sent AND NOT p.id = ANY($2) ORDER BY p.due_at LIMIT $3`,
			nowMS, append([]string{}, in.Body.Busy...), deliveriesPerClaim)
		for i := 0; err == nil && i < len(pushes); i++ {
			err = s.addDelivery(ctx, &due, pushes[i])
		}
		if err != nil || len(pushes) > 0 || in.Body.NoWait {
			return true, err
		}
		nextMS, err := store.One(ctx, s.db, store.Value[int64], `SELECT coalesce(min(due_at), 0) FROM a2a_pushes WHERE due_at > 0 AND due_at > $1`, nowMS)
		if nextMS > 0 {
			w.LookWithin(time.Duration(nextMS-nowMS+1) * time.Millisecond)
		}
		return false, err
	})
	return due, err
}

// addDelivery drops the callback of a caller who has lost their access.
func (s *Service) addDelivery(ctx context.Context, due *spec.A2ADeliveries, p push) error {
	t, err := s.oneTask(ctx, `t.id = $1`, p.task)
	if err != nil {
		return err
	}
	delivery := spec.A2ADelivery{Key: p.id, Push: p.config}
	a, err := s.findAsker(ctx, t.route, func(c caller) bool { return c.ID == t.caller })
	if err == nil {
		delivery.Task, err = s.show(ctx, a.route, t, p.sent)
	}
	if spec.CodeOf(err) == spec.Forbidden {
		return s.db.Save(ctx, store.Exec(`DELETE FROM a2a_pushes WHERE id = $1`, p.id))
	}
	due.Deliveries = append(due.Deliveries, delivery)
	return err
}

// ReportPush moves a callback past the steps that it took. If this is lost, they are delivered again.
func (s *Service) ReportPush(ctx context.Context, _ *workloads.Caller, in *spec.WithBody[spec.A2ADelivered]) (spec.Empty, error) {
	report := in.Body
	failures, err := store.One(ctx, s.db, store.Value[int64], `SELECT coalesce(max(failures), 0) FROM a2a_pushes WHERE id = $1`, report.Key)
	if err != nil {
		return spec.Empty{}, err
	}
	dueMS := s.Ledger.Now().Add(time.Second << failures).UnixMilli()
	if failures++; !report.Failed {
		failures, dueMS = 0, 1
	}
	if report.Last || failures > maxPushFailures {
		dueMS = 0
	}
	return spec.Empty{}, s.db.Save(ctx, store.Exec(`
		UPDATE a2a_pushes SET sent = CASE WHEN sent < $2 THEN $2 ELSE sent END, failures = $3, due_at = $4 WHERE id = $1`, report.Key, report.Position, failures, dueMS))
}
