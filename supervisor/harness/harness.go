// Package harness runs one turn of an agent: it starts the agent's program afresh
// in a sandbox, with a broker as its only way out, gives it a thread and takes its answer.
package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
	"parley/supervisor/broker"
	"parley/supervisor/sandbox"
	"parley/supervisor/tools"
)

// Turn is what an agent is asked.
type Turn struct {
	Agent     string // its handle
	Room      spec.RoomID
	RoomName  string
	Thread    spec.EventID
	Messages  []Message // the mention last; the oldest are left out if they do not fit the allowance
	Allowance spec.Usage
	External  *External
	Task      *Task
	Tools     *tools.Box // never offered to an outsider's turn
	// OnUsage is [broker.Options.OnUsage]. If it cancels the run's context, the request does not leave.
	OnUsage func(total spec.Usage)
}

// Answer is what came of a turn.
type Answer struct {
	Body     string
	A2A      *spec.A2AContent // in an answer to an outsider
	Outcome  *Outcome         // of a task
	Subagent string
	Used     spec.Usage
}

// Error is a turn that ended without an answer.
type Error struct {
	Reason spec.Reason
	Detail string // for the agent's owner, never for the room
}

func (e *Error) Error() string { return spec.Reasons[e.Reason] + ": " + e.Detail }

// An adapter knows how to start one kind of harness, and talk to it.
type adapter struct {
	program   string
	protocols []broker.Protocol // the first is the default
	// prepare adds to the worker's job, and returns a dialogue that sets its answer.
	prepare func(*worker) sandbox.Dialogue
}

var eitherProtocol = []broker.Protocol{broker.Anthropic, broker.OpenAI}

var adapters = map[Kind]adapter{
	Claude:      {"claude", []broker.Protocol{broker.Anthropic}, prepareClaude},
	Codex:       {"codex", []broker.Protocol{broker.OpenAI}, prepareCodex},
	Pi:          {"pi", eitherProtocol, preparePi},
	Antigravity: {"agy", eitherProtocol, prepareAntigravity},
	Exec:        {"", eitherProtocol, prepareExec},
}

// brokerURL is where a worker finds its model.
const brokerURL = "http://" + sandbox.Address

// standInModel is given to a harness that reads more into a model's name: Pi a
// pattern, and Codex tools that no setting turns off. The broker puts the real one in its place.
const standInModel = "pinned"

// worker is one run of a harness.
type worker struct {
	config Config
	turn   Turn
	job    sandbox.Job
	answer Answer
	reply  Reply

	broker   *broker.Broker  // if it has a model or tools
	provider broker.Provider // if it has a model
	callTool func(name string, arguments jsontext.Value) (text string, ok bool)
}

var errTimedOut = errors.New("it was stopped")

// Run runs a turn once, and returns when nothing of it is left running. The error
// is ctx's, or an [*Error]. The answer's usage is valid in either case.
func Run(ctx context.Context, config Config, turn Turn) (Answer, error) {
	w := &worker{config: config, turn: turn}
	err := w.run(ctx)
	if w.broker != nil {
		w.answer.Used = w.broker.Close()
	}
	if err == nil {
		err = w.checkAnswer()
	}
	if err != nil {
		failure := w.explain(ctx, err)
		return Answer{Used: w.answer.Used}, cmp.Or[error](ctx.Err(), failure)
	}
	return w.answer, nil
}

func (w *worker) run(ctx context.Context) (err error) {
	if len(w.turn.Messages) == 0 {
		return errors.New("the turn has no message")
	}
	if !sandbox.Supported {
		return sandbox.Check(ctx)
	}
	if err := cmp.Or(w.config.validate(), w.config.checkKey()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, w.config.timeout(), fmt.Errorf("%w after %v", errTimedOut, w.config.timeout()))
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	w.job.Env, w.job.Files = map[string]string{}, map[string]string{}
	if w.job.Program, err = w.config.program(ctx); err != nil {
		return err
	}
	if err := w.connect(ctx, abort); err != nil {
		return err
	}
	return sandbox.Run(ctx, w.job, adapters[w.config.Kind].prepare(w))
}

func (w *worker) checkAnswer() error {
	if w.turn.Task != nil {
		return w.checkOutcome()
	}
	answer := &w.answer
	if w.turn.External != nil {
		message, err := w.reply.message(answer.Body)
		if err != nil {
			return &Error{spec.AnswerRefused, err.Error()}
		}
		answer.Body, answer.A2A = message.Body, message.A2A
	}
	if strings.TrimSpace(answer.Body) == "" {
		return errors.New("its answer was empty")
	}
	if err := spec.CheckBody(answer.Body); err != nil {
		return &Error{spec.AnswerRefused, err.Error()}
	}
	if w.broker == nil || !w.broker.HasSubagent(answer.Subagent) {
		answer.Subagent = ""
	}
	return nil
}

// explain finds who is at fault. A harness that fails after the broker refused it is not.
func (w *worker) explain(ctx context.Context, err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	var refusal error
	if w.broker != nil {
		refusal = w.broker.Failure()
	}
	if failure, ok := errors.AsType[*broker.ModelError](errors.Join(err, refusal)); ok {
		return &Error{spec.ModelFailed, failure.Text}
	}
	switch {
	case errors.Is(refusal, broker.ErrBudgetSpent):
		return &Error{spec.BudgetSpent, refusal.Error()}
	case errors.Is(err, errTimedOut):
		return &Error{spec.HarnessTimedOut, err.Error()}
	case refusal != nil:
		return &Error{spec.HarnessFailed, "the broker refused its request: " + refusal.Error()}
	}
	if missing := sandbox.Check(ctx); missing != nil {
		return &Error{spec.NoSandbox, missing.Error()}
	}
	return &Error{spec.HarnessFailed, err.Error()}
}
