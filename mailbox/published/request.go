package published

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/oklog/ulid/v2"

	"parley/authority"
	"parley/internal/identity/workloads"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// All outsiders together have these places in the sequencer's queue. A member's send therefore
// waits behind at most four of their commits.
const (
	maxQueued    = 64
	sharedCommit = 1
	ownCommit    = maxQueued / 4
)

func (s *Service) do(ctx context.Context, claimed spec.A2AAsker, places int64, decide func(*ledger.Tx, asker) error) error {
	if err := s.queued.Acquire(ctx, places); err != nil {
		return err
	}
	defer s.queued.Release(places)
	return s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		a, err := s.admitAtHead(tx.Context(), claimed) // Again, in order with a revocation.
		if err != nil {
			return err
		}
		return decide(tx, a)
	})
}

func (a asker) fileKey(key string) []byte {
	return ledger.OnceKey(a.route.Subject+a.caller.ID, "a2a.file", key)
}

// Upload stores a file, which a request that follows takes into quarantine.
func (s *Service) Upload(ctx context.Context, upload spec.A2AUpload, data []byte) error {
	a, err := s.admit(ctx, upload.A2AAsker)
	if err != nil {
		return err
	}
	if a.route.Terms.NoFiles {
		return spec.Errorf(spec.InvalidRequest, "the agent takes no files")
	}
	if err := cmp.Or(a.checkBudget(), s.pace(a, "files", spec.MaxA2AFiles)); err != nil {
		return err
	}
	return s.Files.Receive(ctx, a.route.Room, "a2a "+string(a.route.Holder), a.fileKey(upload.Key), spec.WholeFile{Name: upload.Name, MediaType: upload.MediaType, Data: data})
}

func checkRequest(request *spec.A2ARequest) error {
	if _, err := netip.ParseAddr(request.Address); err != nil || strings.Contains(request.Address, "%") {
		return spec.Errorf(spec.InvalidRequest, "address is not an IP address")
	}
	if slices.ContainsFunc(request.Parts, func(part spec.A2APart) bool { return part.URL != "" || part.Raw != nil }) {
		return spec.Errorf(spec.InvalidRequest, "a request's files must be uploaded")
	}
	_, err := spec.NewA2AMessage(spec.A2AContent{Parts: request.Parts})
	return cmp.Or(err, spec.CheckLine("messageId", request.MessageID, spec.MaxA2AIDRunes), spec.CheckLine("contextId", request.ContextID, spec.MaxA2AIDRunes))
}

// Send stores requests. One that is refused does not fail the others.
func (s *Service) Send(ctx context.Context, _ *workloads.Caller, in *spec.WithBody[spec.A2ARequests]) (spec.A2AOutcomeList, error) {
	outcomes := make([]spec.A2AOutcome, len(in.Body.Requests))
	var sends sync.WaitGroup
	for i := range outcomes {
		sends.Go(func() {
			task, err := s.send(ctx, &in.Body.Requests[i])
			if refusal, refused := errors.AsType[*spec.Error](err); refused {
				outcomes[i].Refusal = refusal
			} else if err != nil {
				slog.Error("cannot store an outsider's request", "error", err)
				outcomes[i].Refusal = spec.Errorf(spec.Unavailable, "storage did not confirm")
			} else {
				outcomes[i].Task = task
			}
		})
	}
	sends.Wait()
	return spec.A2AOutcomeList{Outcomes: outcomes}, nil
}

func (s *Service) send(ctx context.Context, request *spec.A2ARequest) (shown spec.A2ATask, err error) {
	a, err := s.admitAtHead(ctx, request.A2AAsker)
	if err == nil {
		err = cmp.Or(checkRequest(request), a.checkBudget())
	}
	if err == nil {
		err = s.pace(a, "requests", 1)
	}
	if err == nil {
		err = s.share(a)
	}
	if err != nil {
		return shown, err
	}
	places := int64(sharedCommit)
	if request.TaskID != "" || request.Push != nil || slices.ContainsFunc(request.Parts, func(part spec.A2APart) bool { return part.File != "" }) {
		places = ownCommit
	}
	err = s.do(ctx, request.A2AAsker, places, func(tx *ledger.Tx, a asker) error {
		t, err := s.accept(tx, a, request)
		shown = spec.A2ATask{ID: t.id, ContextID: t.context, Steps: []spec.A2AStep{{Position: t.position, State: t.state, Time: tx.Now(), MessageID: request.MessageID}}}
		return err
	})
	return shown, err
}

func (s *Service) accept(tx *ledger.Tx, a asker, request *spec.A2ARequest) (t task, err error) {
	if err := a.checkBudget(); err != nil {
		return t, err
	}
	if request.TaskID == "" {
		t, err = s.newTask(tx.Context(), a, request.ContextID)
	} else {
		t, err = s.resumed(tx.Context(), a, request)
	}
	if err != nil {
		return t, err
	}
	event, err := s.quote(tx, a, t.thread, request)
	if err != nil {
		return t, err
	}
	authority.Count(tx, a.route.GrantID)
	if t.request, t.thread = event.ID, cmp.Or(t.thread, event.ID); request.TaskID != "" {
		t.step(tx, spec.A2ASubmitted, event.ID)
	} else { // Nothing can ask after a task before its commit, so it need not end the batch.
		t.addStep(tx, spec.A2ASubmitted, event.ID)
		tx.Project(`INSERT INTO a2a_tasks VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, FALSE)`,
			t.id, t.route, t.caller, t.context, a.route.Holder, t.thread, t.request, t.state, t.position, tx.Now().UnixMilli(), request.Waits && request.Push == nil)
	}
	if request.Push != nil {
		err = s.setPush(tx, t, *request.Push)
	}
	return t, err
}

// newID starts with the time, for the index's sake, and cannot be guessed: it is all that an anonymous caller has.
func (s *Service) newID() string {
	return strings.ToLower(ulid.MustNewDefault(s.Ledger.Now()).String()[:10]) + spec.RandomName() + spec.RandomName()
}

// newTask joins the caller's context of that name, if there is one. Another caller's of the same name is another context.
func (s *Service) newTask(ctx context.Context, a asker, contextID string) (task, error) {
	t := task{id: s.newID(), route: a.route.Subject, caller: a.caller.ID, context: contextID}
	if contextID == "" {
		t.context = s.newID()
		return t, nil
	}
	threads, err := store.List(ctx, s.db, store.Value[spec.EventID],
		`SELECT thread FROM a2a_tasks WHERE route = $1 AND caller = $2 AND context = $3 LIMIT 1`, t.route, t.caller, contextID)
	if len(threads) > 0 {
		t.thread = threads[0]
	} else if err == nil && a.caller == anonymous { // Two who chose the same name would read each other's.
		err = spec.Errorf(spec.InvalidRequest, "without a token, contextId must be one that this agent gave you")
	}
	return t, err
}

func (s *Service) resumed(ctx context.Context, a asker, request *spec.A2ARequest) (task, error) {
	t, err := s.taskOf(ctx, a, request.TaskID)
	switch {
	case err != nil:
		return t, err
	case t.direct:
		return t, errNoSuchTask
	case request.ContextID != "" && request.ContextID != t.context:
		return t, spec.Errorf(spec.InvalidRequest, "the task is in another context")
	case !t.state.Interrupted():
		return t, spec.Errorf(spec.Conflict, "the task is %s, and takes a message only when it asks for one; send yours with only the contextId", t.state)
	}
	requests, err := store.One(ctx, s.db, store.Value[int64], `SELECT count(*) FROM a2a_steps WHERE task = $1 AND state = 'submitted'`, t.id)
	if requests >= spec.MaxA2ATaskRequests {
		err = spec.Errorf(spec.Conflict, "a task takes %d messages; start another in its context", spec.MaxA2ATaskRequests)
	}
	return t, err
}

// quote adds a request to the route's room. It mentions the agent and nobody else, whatever its text says.
func (s *Service) quote(tx *ledger.Tx, a asker, thread spec.EventID, request *spec.A2ARequest) (*roomserver.Event, error) {
	change, err := s.Rooms.ChangeAsWorkload(tx, a.route.Room, workload, string(a.route.GrantID))
	if err != nil {
		return nil, err
	} else if !change.Room.Writable(tx.Now()) {
		return nil, spec.Errorf(spec.Conflict, "the agent is not taking requests")
	}
	var uploads [][]byte
	for _, part := range request.Parts {
		if part.File != "" {
			uploads = append(uploads, a.fileKey(string(part.File)))
		}
	}
	return s.Files.Enclose(tx, uploads, func(files []spec.Attachment) (*roomserver.Event, error) {
		parts, next := slices.Clone(request.Parts), 0
		for i := range parts {
			if parts[i].File != "" {
				parts[i].File, next = files[next].ArtifactID, next+1
			}
		}
		content, err := spec.NewA2AMessage(spec.A2AContent{MessageID: request.MessageID, Parts: parts})
		if err != nil {
			return nil, err
		}
		content.Files = files
		because := "The grant " + string(a.route.GrantID) + " publishes the agent."
		return change.Quote(a.caller.Name+" from "+request.Address, spec.Refs{Thread: thread}, &content, because, a.route.Holder)
	})
}
