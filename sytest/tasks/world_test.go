package tasks_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

// member is one harness of a person, or an agent.
type member struct {
	*sdk.Client
	t       *testing.T
	home    *rig.Server
	owner   string // the handle of the person, or of the agent's owner
	address spec.Address
	keys    sdk.Keys
}

func personAt(t *testing.T, home *rig.Server, handle string) member {
	return member{t: t, home: home, owner: handle}.on(home.MustClient(t, handle))
}

func (m member) on(harness *sdk.Client) member {
	m.t.Helper()
	options := rig.Approving(m.home.MustSoftkey(m.t, m.owner))
	options.RetryFor = 2 * time.Minute
	m.Client = harness.With(options)
	var err error
	m.address, err = m.Address(m.t.Context())
	require.NoError(m.t, err)
	return m
}

func (m member) onNewDevice() member { return m.on(m.home.MustEnrol(m.t, m.owner)) }

func (m member) newAgent() member { return m.agentNamed(spec.RandomName()) }

func (m member) agentNamed(name string) member {
	m.t.Helper()
	agent, err := rig.EnrolAgent(m.t.Context(), m.home.URL, m.home.MustSoftkey(m.t, m.owner), name)
	require.NoError(m.t, err)
	return m.on(agent)
}

func (m member) name() string { return m.Identity().Agent.Name }

func body[T any](value T) spec.WithBody[T] { return spec.WithBody[T]{Body: value} }

func do[In, Out any](m member, endpoint spec.Endpoint[In, Out], in In) Out {
	m.t.Helper()
	return rig.MustCall(m.t, m.Client, endpoint, &in)
}

func try[In, Out any](m member, endpoint spec.Endpoint[In, Out], in In) error {
	_, err := sdk.Call(m.t.Context(), m.Client, endpoint, &in)
	return err
}

func refused(t *testing.T, err error, code spec.Code, cause string) {
	t.Helper()
	rig.MustBeRefused(t, "the attempt", err, code, cause)
}

func canary() string { return "canary" + spec.RandomName() }

// send returns what becomes of a submission in the end: in a partner's room, a slow machine may queue any.
func (m member) send(room spec.RoomID, sent spec.Submission) (receipt spec.Receipt, err error) {
	m.t.Helper()
	if m.address.IsAgent() && sent.Provenance == nil && sent.Type != spec.TaskPartition {
		sent.Provenance = &spec.Provenance{Assurance: spec.Sandboxed}
	}
	rig.Eventually(m.t, string(sent.Type)+" has left the outbox", func() bool {
		receipt, err = m.Submit(m.t.Context(), room, sent)
		return err != nil || receipt.State != spec.Forwarding
	})
	return receipt, err
}

func (m member) mustSend(room spec.RoomID, eventType spec.EventType, refs spec.Refs, content any) spec.Receipt {
	m.t.Helper()
	receipt, err := m.send(room, sdk.NewSubmission(eventType, refs, content))
	require.NoError(m.t, err, "%s sends %s", m.address, eventType)
	return receipt
}

func (m member) about(eventType spec.EventType, room spec.RoomID, other member) {
	m.t.Helper()
	id := other.Identity().Agent.PersonID
	if id == "" {
		id = do(m, spec.LookUpPerson, spec.OfPerson{Person: string(other.address)}).PersonID
	}
	m.mustSend(room, eventType, spec.Refs{Subject: id}, nil)
}

func (m member) awaitRoom(id spec.RoomID, what string, holds func(spec.Room) bool) {
	m.t.Helper()
	rig.MustAwaitRoom(m.t, m.Client, id, what, holds)
}

// join accepts an invitation, if the person has not yet.
func (m member) join(room spec.RoomID) {
	m.t.Helper()
	m.awaitRoom(room, "the room", func(spec.Room) bool { return true })
	if do(m, spec.GetRoom, spec.InRoom{Room: room}).Membership == spec.Invited {
		m.mustSend(room, spec.MemberJoin, spec.Refs{}, nil)
	}
	m.awaitRoom(room, "that they have joined", func(room spec.Room) bool { return room.Membership == spec.Joined })
}

func (m member) found(others ...member) spec.RoomID { return m.foundAs(spec.Managed, others...) }

func (m member) foundAs(class spec.Class, others ...member) spec.RoomID {
	m.t.Helper()
	room := do(m, spec.CreateRoom, body(spec.NewRoom{Key: sdk.NewKey(), Name: spec.RandomName(), Class: class})).RoomID
	for _, other := range others {
		m.about(spec.MemberInvite, room, other)
		other.join(room)
	}
	return room
}

func (m member) meeting(others ...member) spec.RoomID {
	m.t.Helper()
	schedule := spec.Schedule{Start: time.Now().Add(-time.Minute), End: time.Now().Add(time.Hour)}
	room := do(m, spec.CreateMeeting, body(spec.NewMeeting{Key: sdk.NewKey(), Name: spec.RandomName(), Schedule: schedule})).RoomID
	for _, other := range others {
		m.about(spec.MemberAdd, room, other)
	}
	return room
}

// relate makes boss the administrator of an agent, with its owner's consent.
func relate(boss, owner, agent member, scope spec.AssignmentScope) spec.Relationship {
	boss.t.Helper()
	proposal := spec.Proposal{Subordinate: string(agent.address), RelationshipTerms: spec.RelationshipTerms{MayAssign: &scope}}
	if boss.address.IsAgent() {
		proposal.Administrator = boss.Identity().Agent.Handle
	}
	proposed, err := personAt(boss.t, boss.home, boss.owner).Propose(boss.t.Context(), proposal)
	require.NoError(boss.t, err)
	active, err := owner.Accept(boss.t.Context(), proposed)
	require.NoError(boss.t, err)
	return active
}

func (m member) grant(agent member, terms spec.TaskGrantTerms) spec.TaskGrant {
	m.t.Helper()
	return do(m, spec.GrantTasks, spec.ToAgent[spec.TaskGrantTerms]{Agent: agent.name(), Body: terms})
}

// job is what a test holds of a task.
type job struct {
	id     spec.TaskID
	room   spec.RoomID
	event  spec.EventID
	digest spec.Hash
}

func (j job) named() spec.OfTask { return spec.OfTask{Task: j.id} }

func says(text string) spec.TaskText { return spec.TaskText{Body: text} }

// offer assigns a task: without a room, in the DM.
func (m member) offer(room spec.RoomID, assignment spec.Assignment, to ...member) (job, error) {
	m.t.Helper()
	for _, recipient := range to {
		assignment.To = append(assignment.To, recipient.address)
	}
	if assignment.Body == "" {
		assignment.Body = "Do it"
	}
	if room == "" {
		found, err := sdk.Call(m.t.Context(), m.Client, spec.FindTaskRoom, new(body(spec.TaskRoomRequest{To: string(assignment.To[0])})))
		if room = found.RoomID; err != nil {
			return job{}, err
		}
	}
	sent := sdk.NewSubmission(spec.TaskAssign, spec.Refs{}, assignment)
	receipt, err := m.send(room, sent)
	if err != nil {
		return job{}, err
	}
	envelope, err := spec.ParseEnvelope(receipt.Envelope)
	require.NoError(m.t, err)
	j := job{spec.TaskIDOf(room, m.address, sent.Key), room, receipt.EventID, envelope.Digest}
	m.await(j, "its first facts", func(task spec.Task) bool { return task.Revision >= receipt.Seq+int64(2*len(assignment.To)) })
	return j, nil
}

func (m member) assignIn(room spec.RoomID, assignment spec.Assignment, to ...member) job {
	m.t.Helper()
	j, err := m.offer(room, assignment, to...)
	require.NoError(m.t, err)
	return j
}

func (m member) assign(to member, terms spec.TaskTerms) job {
	m.t.Helper()
	return m.assignIn("", spec.Assignment{TaskTerms: terms}, to)
}

// assignBriefly returns a task whose deadline is near, and that prepare got ready in time. A slow machine gets longer.
func (m member) assignBriefly(to member, prepare func(job) error) job {
	m.t.Helper()
	for lifetime := time.Second; ; lifetime *= 2 {
		j, err := m.offer("", spec.Assignment{TaskTerms: spec.TaskTerms{Deadline: time.Now().Add(lifetime).Truncate(time.Millisecond)}}, to)
		if err == nil {
			err = prepare(j)
		}
		if err == nil || lifetime > time.Minute {
			require.NoError(m.t, err)
			return j
		}
	}
}

func (m member) task(j job) spec.Task {
	m.t.Helper()
	return do(m, spec.GetTask, spec.TaskWatch{Task: j.id})
}

func (m member) await(j job, what string, holds func(spec.Task) bool) (task spec.Task) {
	m.t.Helper()
	rig.Eventually(m.t, string(m.address)+" sees "+what, func() bool {
		var err error
		task, err = m.Task(m.t.Context(), j.id)
		return err == nil && holds(task)
	})
	return task
}

func (m member) awaitState(j job, state spec.TaskState) spec.Task {
	m.t.Helper()
	return m.await(j, "the state "+string(state), func(task spec.Task) bool { return task.State == state })
}

// is requires a state at once, which only a task's room's owner can promise.
func (m member) is(j job, state spec.TaskState) spec.Task {
	m.t.Helper()
	task := m.task(j)
	require.Equal(m.t, state, task.State, "the timeline is %v", timeline(task))
	return task
}

// report returns once the reporter can see what came of it.
func (m member) report(j job, eventType spec.EventType, report spec.TaskReport) error {
	m.t.Helper()
	receipt, err := m.send(j.room, sdk.NewSubmission(eventType, spec.Refs{Target: j.event}, report))
	if err == nil {
		m.await(j, "its fact", func(task spec.Task) bool { return task.Revision > receipt.Seq })
	}
	return err
}

func (m member) must(j job, eventType spec.EventType, report spec.TaskReport) {
	m.t.Helper()
	require.NoError(m.t, m.report(j, eventType, report), "%s sends %s", m.address, eventType)
}

// cannot requires a refusal that names its cause, and that changes nothing.
func (m member) cannot(j job, eventType spec.EventType, report spec.TaskReport, code spec.Code, cause string) {
	m.t.Helper()
	before := m.task(j).Revision
	refused(m.t, m.report(j, eventType, report), code, cause)
	require.Equal(m.t, before, m.task(j).Revision, "the refused %s added a fact", eventType)
}

var (
	plain = spec.TaskReport{}
	first = spec.TaskReport{Fence: 1}
)

func result(fence int64, text string) spec.TaskReport {
	return spec.TaskReport{Fence: fence, TaskText: says(text)}
}

func effect(state spec.TaskState) spec.TaskReport { return spec.TaskReport{Fence: 1, State: state} }

// receive goes an agent's way to a task's texts, or a person's.
func (m member) receive(j job) (spec.TaskRelease, error) {
	m.t.Helper()
	if !m.address.IsAgent() {
		return sdk.Call(m.t.Context(), m.Client, spec.OpenTask, new(j.named()))
	}
	leave, err := sdk.Call(m.t.Context(), m.Client, spec.AuthorizeTask, new(j.named()))
	if err == nil && !leave.Authorized {
		err = spec.Errorf(spec.Forbidden, "%s", leave.Explanation)
	}
	if err == nil {
		err = m.report(j, spec.TaskCustody, plain)
	}
	if err != nil && spec.CodeOf(err) != spec.NoChange {
		return spec.TaskRelease{}, err
	}
	return sdk.Call(m.t.Context(), m.Client, spec.ReleaseTask, new(j.named()))
}

func (m member) tryStart(j job, fence int64) error {
	m.t.Helper()
	if _, err := m.receive(j); err != nil {
		return err
	}
	return m.report(j, spec.TaskStart, spec.TaskReport{Fence: fence, LeaseSeconds: 3600})
}

func (m member) start(j job, fence int64) {
	m.t.Helper()
	require.NoError(m.t, m.tryStart(j, fence))
}

// letLapse shortens a lease, after which its holder says no more.
func (m member) letLapse(j job, fence int64) {
	m.t.Helper()
	m.must(j, spec.TaskProgress, spec.TaskReport{Fence: fence, LeaseSeconds: 1})
}

func (m member) resolve(j job, state spec.TaskState) error {
	m.t.Helper()
	return m.report(j, spec.TaskResolve, spec.TaskReport{Revision: m.task(j).Branches[0].Revision, State: state})
}

func (m member) reads(j job) []string {
	m.t.Helper()
	return textsOf(do(m, spec.OpenTask, j.named()))
}

func textsOf(release spec.TaskRelease) (texts []string) {
	for _, text := range release.Texts {
		texts = append(texts, text.Body+string(text.Data))
	}
	return texts
}

// timeline gives each fact as its state and its asserter, leaving out what a relay has observed.
func timeline(task spec.Task) (lines []string) {
	for _, fact := range task.Facts {
		if by := string(fact.By); fact.Seq != 0 && by == "" {
			lines = append(lines, string(fact.State)+" by "+fact.Domain)
		} else if fact.Seq != 0 {
			lines = append(lines, string(fact.State)+" by "+by)
		}
	}
	return lines
}

func count(task spec.Task, state spec.TaskState) int {
	return len(slices.DeleteFunc(slices.Clone(task.Facts), func(fact spec.TaskFact) bool { return fact.State != state }))
}

func (m member) lists(query spec.TaskQuery) (ids []spec.TaskID) {
	m.t.Helper()
	for task, err := range m.Tasks(m.t.Context(), query) {
		require.NoError(m.t, err)
		ids = append(ids, task.TaskID)
	}
	return ids
}
