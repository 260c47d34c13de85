package outside

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"parley/internal/identity/workloads"
	"parley/internal/ledger"
	"parley/internal/longpoll"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// What the gateway may ask for and report.

const (
	// A gateway that has calls comes back after busyWait, and so renews its hold on them.
	busyWait = 2 * time.Second
	holdFor  = 3 * busyWait
)

// Open lists the unfinished calls, once they differ from those that the gateway knows.
func (s *Service) Open(ctx context.Context, _ *workloads.Caller, in *spec.CallsQuery) (list spec.OpenCalls, err error) {
	err = s.waiters.Await(ctx, s.Draining, spec.MaxAskWait, func(w *longpoll.Waiter) (bool, error) {
		w.Watch(anyCall)
		open, err := s.unfinished(ctx)
		if list.Calls = nil; len(open) > 0 {
			w.EndWithin(busyWait)
			var held bool
			if held, err = s.hold(ctx, in.Instance); !held {
				open = nil
			}
		}
		for _, c := range open {
			list.Calls = append(list.Calls, c.OpenCall)
		}
		list.Version = spec.Hash(sha256.Sum256(spec.MustEncode(list.Calls))).String()
		return list.Version != in.Known, err
	})
	if ctx.Err() != nil { // The gateway has gone, so its successor need not wait.
		_ = s.db.Save(context.WithoutCancel(ctx), store.Exec(`UPDATE outside_dialler SET held_until = 0 WHERE instance = $1`, in.Instance))
	}
	return list, err
}

// hold reports whether this is the gateway that sees to calls. Another would take one under way for lost.
func (s *Service) hold(ctx context.Context, instance string) (bool, error) {
	now := s.Ledger.Now()
	holds := func(until time.Time) (bool, error) {
		return store.One(ctx, s.db, store.Value[bool], `SELECT instance = $1 AND held_until > $2 FROM outside_dialler`, instance, until.UnixMilli())
	}
	if held, err := holds(now.Add(holdFor - busyWait/2)); held || err != nil {
		return held, err
	}
	err := s.db.Save(ctx, store.Exec(`UPDATE outside_dialler SET instance = $1, held_until = $2 WHERE instance = $1 OR held_until < $3`,
		instance, now.Add(holdFor).UnixMilli(), now.UnixMilli()))
	if err != nil {
		return false, err
	}
	return holds(now)
}

// Callee gives out an entry's credential, only while a call to it may go on or its task is to be stopped.
func (s *Service) Callee(ctx context.Context, _ *workloads.Caller, in *spec.ByID) (callee spec.Callee, err error) {
	read := func(ctx context.Context, c *call) error {
		agent, err := s.entry(ctx, c.agent)
		if err != nil || agent.uncallable() != "" {
			return cmp.Or(err, error(errEnded))
		}
		callee = spec.Callee{Agent: agent.OutsideAgent, Credential: agent.credential, Seen: c.seen}
		return nil
	}
	if c, missing := s.oneCall(ctx, in.ID, isAbandoned); missing == nil {
		err = read(ctx, c)
	} else {
		err = s.advance(ctx, in.ID, func(change *roomserver.Change, c *call) error { return read(change.Context(), c) })
	}
	return callee, err
}

// forget ends the wish to stop an abandoned call's task.
func (s *Service) forget(ctx context.Context, id string) error {
	return s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		c, err := s.oneCall(tx.Context(), id, isAbandoned)
		if err == nil {
			tx.Record(spec.AuditRecord{Action: "a2a.abandon", Allowed: true, Resource: string(c.question), Reason: "The gateway has done what it could to stop the task."})
			c.Task = ""
			c.save(tx)
		}
		return err
	})
}

// Begin is the commit point: after it the question may have been sent, and no other attempt gets its text.
func (s *Service) Begin(ctx context.Context, _ *workloads.Caller, in *spec.SendAttempt) (out spec.Outgoing, err error) {
	var question spec.MessageContent
	read := func(_ *roomserver.Change, c *call) error {
		if c.State != spec.AskQueued && (c.State != spec.AskSent || c.attempt != in.Attempt) {
			return spec.Errorf(spec.Conflict, "the question was handed over before")
		}
		return json.Unmarshal(c.content, &question)
	}
	if err := s.advance(ctx, in.ID, read); err != nil {
		return out, err
	}
	for _, file := range question.Files {
		data, err := s.Files.ReadReleased(ctx, file.ArtifactID)
		if err != nil {
			return out, err
		}
		out.Files = append(out.Files, spec.WholeFile{Name: file.Name, MediaType: file.MediaType, Data: data})
	}
	err = s.advance(ctx, in.ID, func(change *roomserver.Change, c *call) error {
		if err := read(change, c); err != nil || c.State != spec.AskQueued {
			return err
		}
		c.attempt = in.Attempt
		return s.become(change.Tx, c, spec.AskSent, "")
	})
	out.Body = question.Body
	return out, err
}

func fileKey(call, key string) []byte { return ledger.OnceKey(workload, call, key) }

// PutFile takes a file for a report that is to come.
func (s *Service) PutFile(ctx context.Context, id, key string, file spec.WholeFile, body io.Reader) error {
	c, err := s.openCall(ctx, id)
	if err != nil {
		return err
	}
	if file.Data, err = io.ReadAll(io.LimitReader(body, spec.MaxAnswerFileBytes+1)); err != nil {
		return spec.Errorf(spec.InvalidRequest, "the file was cut off")
	} else if len(file.Data) > spec.MaxAnswerFileBytes {
		return spec.Errorf(spec.TooLarge, "an outside agent's file is at most %d MiB", spec.MaxAnswerFileBytes>>20)
	}
	return s.Files.Receive(ctx, c.room, c.agent, fileKey(id, key), file)
}

// Report tells the room one thing, and what the outsider said with it.
func (s *Service) Report(ctx context.Context, _ *workloads.Caller, in *spec.ToCall) (spec.Empty, error) {
	r := in.Body
	if err := checkReport(r); err != nil {
		return spec.Empty{}, err
	}
	if r.Abandoned {
		return spec.Empty{}, s.forget(ctx, in.ID)
	}
	return spec.Empty{}, s.advance(ctx, in.ID, func(change *roomserver.Change, c *call) error {
		says := r.Body != "" || len(r.Files) > 0
		switch {
		case c.State == spec.AskQueued && r.State != spec.AskNotSent, c.State != spec.AskQueued && c.State != spec.AskSent && r.State == spec.AskNotSent:
			return spec.Errorf(spec.InvalidRequest, "a question that is %s cannot become %s", c.State, r.State)
		case c.Task != "" && r.Task != "" && r.Task != c.Task:
			return spec.Errorf(spec.InvalidRequest, "the report is of another task")
		case slices.Contains(c.seen, r.Key), r.State == c.State && !says, r.State == spec.AskCancelRefused && c.Cancel == 0:
			return nil
		case c.facts >= spec.MaxCallFacts:
			return s.become(change.Tx, c, spec.AskInvalid, "it has sent more than one question may bring")
		}
		if c.Task, c.Context = cmp.Or(c.Task, r.Task), cmp.Or(c.Context, r.Context); r.Key != "" {
			c.seen = append(c.seen, r.Key)
		}
		if r.State == spec.AskCancelRefused {
			c.Cancel = 0
		}
		fact := spec.AskFactContent{State: r.State, Via: r.Via}
		if says {
			message, err := s.quote(change, c, r)
			if err != nil {
				return err
			}
			fact.Said = message.ID
		}
		return s.tell(change.Tx, c, fact, r.Detail)
	})
}

func checkReport(r spec.CallReport) error {
	if (r.Body != "" || len(r.Files) > 0) && (r.State == spec.AskStateUnknown || r.State == spec.AskInvalid || r.Via == "") {
		return spec.Errorf(spec.InvalidRequest, "nothing that came with %s reaches the room", r.State)
	}
	if r.Key != "" && (spec.CheckKey(r.Key) != nil || strings.Contains(r.Key, " ")) {
		return spec.Errorf(spec.InvalidRequest, "a report's key is one printable word")
	}
	return cmp.Or(spec.CheckLine("task", r.Task, spec.MaxForeignIDBytes), spec.CheckLine("context", r.Context, spec.MaxForeignIDBytes), spec.CheckLine("detail", r.Detail, spec.MaxTopicRunes))
}

func (s *Service) quote(change *roomserver.Change, c *call, r spec.CallReport) (*roomserver.Event, error) {
	var files [][]byte
	for _, key := range r.Files {
		files = append(files, fileKey(c.ID, key))
	}
	return s.Files.Enclose(change.Tx, files, func(attachments []spec.Attachment) (*roomserver.Event, error) {
		return change.Quote(c.agentName, spec.Refs{Thread: c.thread, ReplyTo: c.question},
			&spec.MessageContent{Body: r.Body, Files: attachments}, "It answers a question under the grant "+string(c.grant)+".")
	})
}
