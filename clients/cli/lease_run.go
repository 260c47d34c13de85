package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"parley/clients/sdk"
	"parley/spec"
)

var leaseRunCommand = command{
	use: "run LEASE ACTION COMMAND...", short: "Run a command, only if a lease allows the action", run: onLease(runLeased),
	long: `The command finds what was judged in $PARLEY_ACTION and $PARLEY_RESOURCE. Its stdout is the
result, from which the guard takes the facts that the mission selects.

It exits 1 if the lease refuses or the command fails, and 3 if the call has asked for your approval.`,
	example: `  parley lease run $LEASE mail:read --resource '{"thread": "t1"}' -- ./read-thread`,
	flags: []flag{
		{"resource", "what the action is on, as a `JSON` object"},
		{"key", "run at most once for this `KEY`"},
		{"wait", "wait up to this `DURATION` for an approval"},
	},
}

// leasedRun is what --json prints. The command's stdout is in it, so that there is one object.
type leasedRun struct {
	spec.GuardRecord
	Ran         bool   `json:"ran"`
	ExitCode    int    `json:"exit_code,omitzero"`
	Result      string `json:"result,omitempty"`
	ApprovalURL string `json:"approval_url,omitempty"`
}

// runLeased never answers an ask itself, not even where a software passkey could.
func runLeased(s *session, id spec.OfLease) error {
	wait, err := s.duration("wait", 0)
	if err != nil {
		return err
	}
	line := s.arguments["COMMAND"]
	if _, err := exec.LookPath(line[0]); err != nil { // A slip of the finger should cost no budget.
		return err
	}
	asked := spec.GuardedCall{Action: s.value("ACTION"), Key: s.value("key"), Door: spec.DoorRun}
	if s.has("resource") {
		if asked.Resource, err = s.resource(s.value("resource")); err != nil {
			return err
		}
	}
	var run leasedRun
	effect := func(_ context.Context, resource jsontext.Value) ([]byte, error) {
		run.Ran = true
		return s.runCommand(line, "PARLEY_ACTION="+asked.Action, "PARLEY_RESOURCE="+string(resource))
	}
	guard := s.client.Guard(id.Lease)
	result, record, err := guard.Run(s.ctx, asked, effect)
	if record.Ruling == spec.RulingAsk && wait > 0 && s.awaitAnswer(guard, record, wait) {
		result, record, err = guard.Run(s.ctx, asked, effect)
	}
	if record.Ruling == "" {
		return err
	}
	run.GuardRecord, run.Result = record, string(result)
	return s.reportRun(run, err)
}

// resource parses the text of --resource.
func (a arguments) resource(text string) (jsontext.Value, error) {
	if len(a["resource"]) > 1 {
		return nil, Usagef("--resource is given twice; put every field in one object")
	}
	resource, err := spec.CanonicalResource([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("--resource: %w", err)
	}
	return resource, nil
}

func howToApprove(record spec.GuardRecord) string {
	return fmt.Sprintf("parley lease approve %s %s", record.LeaseID, record.AskID)
}

// awaitAnswer reports whether the call is worth making again.
func (s *session) awaitAnswer(guard sdk.Guard, record spec.GuardRecord, wait time.Duration) bool {
	s.tell("Waiting for an approval: %s.\n%s", record.Reason, howToApprove(record))
	ctx, cancel := context.WithTimeout(s.ctx, wait)
	defer cancel()
	return guard.Await(ctx, record.AskID) == nil || ctx.Err() == nil
}

func (s *session) runCommand(line []string, env ...string) ([]byte, error) {
	program, result := exec.Command(line[0], line[1:]...), &firstBytes{limit: spec.MaxToolResultBytes + 1}
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, io.MultiWriter(result, s.cmd.OutOrStdout()), os.Stderr
	if s.json {
		program.Stdout, result.limit = result, maxJSONResultBytes
	}
	program.Env = append(os.Environ(), env...)
	err := runInForeground(program)
	if program.ProcessState != nil && !program.ProcessState.Exited() {
		err = fmt.Errorf("%w: %w", sdk.ErrOutcomeUnknown, err)
	} else if s.json && result.cut {
		s.tell("The result is cut at %d MiB; without --json it is printed whole.", maxJSONResultBytes>>20)
	}
	return result.kept.Bytes(), err
}

const maxJSONResultBytes = 64 << 20

// firstBytes keeps the start of what it is written.
type firstBytes struct {
	kept  bytes.Buffer
	limit int
	cut   bool
}

func (f *firstBytes) Write(data []byte) (int, error) {
	fits := min(len(data), f.limit-f.kept.Len())
	f.kept.Write(data[:fits])
	f.cut = f.cut || fits < len(data)
	return len(data), nil
}

func (s *session) reportRun(run leasedRun, err error) error {
	if status, failed := errors.AsType[exitStatus](err); failed { // 2 and 3 mean something else here.
		run.ExitCode, err = int(status), errors.New("the command was allowed, and failed: "+err.Error())
	}
	if refusal, ok := errors.AsType[*spec.Error](err); ok {
		run.ApprovalURL = refusal.ApprovalURL
	}
	if s.json {
		s.printJSON(run)
	}
	for _, note := range run.Notes {
		s.tell("parley: %s", note)
	}
	switch run.Ruling {
	case spec.RulingAsk:
		s.tell("parley: the command did not run: %s (%s)\nIts person can approve exactly that, and then it can be run again:\n%s\n%s",
			run.Reason, spec.ApprovalPending, howToApprove(run.GuardRecord), run.ApprovalURL)
		return exitStatus(exitApprovalPending)
	case spec.RulingDeny:
		return fmt.Errorf("the command did not run: %s (%s)", run.Reason, run.Objection)
	}
	return err
}
