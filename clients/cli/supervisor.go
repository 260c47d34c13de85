package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor"
	"parley/supervisor/queue"
	"parley/supervisor/sandbox"
	"parley/supervisor/service"
	"parley/supervisor/update"
)

var workersFlag = flag{"workers", fmt.Sprintf("run at most `N` harnesses at once, and half as many for one agent (default %d)", supervisor.DefaultWorkers)}

var supervisorCommand = command{
	use: "supervisor", short: "Run this machine's agents, until interrupted", run: runSupervisor, flags: []flag{workersFlag},
	long: `It prints "ready", and logs to stderr. It needs no server to start.`,
	subcommands: []command{
		{use: "install", short: "Run it as a service of your user, now and after each login", run: installService, flags: []flag{workersFlag}},
		{use: "uninstall", short: "Stop the service, and remove it; your agents stay", signedOut: true, run: func(s *session) error {
			installed, err := s.service()
			if err == nil {
				err = installed.Uninstall(s.ctx)
			}
			return s.confirm(err, "Uninstalled")
		}},
		{use: "status", short: "Say whether it runs, and what it serves; needs no server", run: supervisorStatus},
		{use: "attach PROFILE", short: "Have it serve the agents of another profile too, such as another domain's", run: attach},
		{use: "detach PROFILE", short: "Undo attach", run: detach},
		updateCommand,
	},
}

// realPath gives a folder one name, however it was reached. One that is gone keeps the name given.
func realPath(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if resolved, failed := filepath.EvalSymlinks(dir); failed == nil {
		dir = resolved
	}
	return dir, err
}

// servedProfiles returns this profile, and those that are known here to share its supervisor.
func (s *session) servedProfiles() (profiles []string, err error) {
	if queue.Exists(s.dir) {
		err = s.withQueue(func(q *queue.Queue) (err error) {
			profiles, err = q.Attached(s.ctx)
			return err
		})
	}
	if holder := queue.HolderOf(s.dir); holder != nil && holder.Profile != "" {
		profiles = append(profiles, holder.Profile)
	}
	own, failed := realPath(s.dir)
	return append(profiles, own), cmp.Or(err, failed)
}

func runSupervisor(s *session) (err error) {
	options := supervisor.Options{Log: slog.New(slog.NewJSONHandler(s.cmd.ErrOrStderr(), nil))}
	if options.Workers, err = s.number("workers"); err != nil {
		return err
	}
	if options.Profile, err = realPath(s.dir); err != nil {
		return err
	}
	if options.Program, err = update.Running(s.cmd.Root().Version); err != nil {
		return err
	}
	options.Ready = func() { fmt.Fprintln(s.cmd.OutOrStdout(), "ready") }
	ctx, stop := s.interruptible()
	defer stop()
	if err = supervisor.Run(ctx, options); !errors.Is(err, supervisor.ErrUpdated) {
		return err
	} else if ctx.Err() != nil { // It was told to stop while it was closing.
		return nil
	}
	return options.Restart()
}

func (s *session) service(flags ...string) (service.Service, error) {
	profile, err := realPath(s.dir)
	if err != nil {
		return service.Service{}, err
	}
	return service.For(profile, flags...)
}

func installService(s *session) error {
	var flags []string
	if workers, err := s.number("workers"); err != nil {
		return err
	} else if workers > 0 {
		flags = []string{fmt.Sprint("--workers=", workers)}
	}
	installed, err := s.service(flags...)
	if err != nil {
		return err
	}
	if holder := queue.HolderOf(s.dir); holder != nil && !installed.Installed() {
		return fmt.Errorf("a supervisor already serves this profile (process %d); stop it, then install", holder.PID)
	}
	// The keyring is chosen here, where its owner is, and not by a service at boot.
	if err := s.withQueue(func(*queue.Queue) error { return nil }); err != nil {
		return err
	}
	if err := installed.Install(s.ctx); err != nil {
		return err
	}
	return s.describe(installed, row{"Started", installed.Name}, row{"Defined in", installed.File}, row{"Note", installed.Advice})
}

func supervisorStatus(s *session) (err error) {
	var status struct {
		Running bool `json:"running"`
		*queue.Holder
		Service   string         `json:"service,omitzero"`
		Sandbox   bool           `json:"sandbox"`
		NoSandbox string         `json:"no_sandbox,omitzero"`
		Custody   spec.Custody   `json:"custody,omitzero"`
		Attached  []string       `json:"attached"`
		Agents    []localAgent   `json:"agents"`
		Update    *update.Status `json:"update,omitzero"`
	}
	rows := []row{{"Supervisor", "not running"}}
	if status.Holder = queue.HolderOf(s.dir); status.Holder != nil {
		status.Running = true
		rows = []row{{"Supervisor", fmt.Sprintf("running as process %d since %s", status.PID, cellText(status.StartedAt))}, {"Started for", status.Profile}, {"Release", status.Release}}
	}
	if installed, err := s.service(); err == nil && installed.Installed() {
		status.Service = installed.Name
	}
	if err := sandbox.Check(s.ctx); err != nil {
		status.NoSandbox = "none, so no harness runs: " + err.Error()
	}
	status.Sandbox = status.NoSandbox == ""
	if queue.Exists(s.dir) {
		err = s.withQueue(func(q *queue.Queue) (err error) {
			status.Custody = q.Custody()
			status.Attached, err = q.Attached(s.ctx)
			return err
		})
	}
	if err == nil {
		status.Agents, err = s.localAgents()
	}
	if err != nil {
		return err
	}
	rows = append(rows, row{"Service", cmp.Or(status.Service, "not installed")}, row{"Sandbox", cmp.Or(status.NoSandbox, "works")}, row{"Keys kept in", custodies[status.Custody]})
	var updates string
	status.Update, updates = s.updateStatus()
	rows = append(rows, row{"Updates", updates})
	for _, profile := range status.Attached {
		rows = append(rows, row{"Attached", profile + when(status.Running && !queue.Served(profile), " (not served; the log says why)")})
	}
	for _, agent := range status.Agents {
		rows = append(rows, row{"Agent", fmt.Sprintf("@%s, %s%s", agent.Handle, count(agent.Turns, "open turn"), when(agent.Trouble != "", "; not receiving: "+agent.Trouble))})
	}
	return s.describe(status, rows...)
}

func attach(s *session) error {
	own, err := realPath(s.dir)
	other, failed := realPath(s.value("PROFILE"))
	if err := cmp.Or(err, failed); err != nil {
		return err
	}
	if other == own {
		return Usagef("a supervisor serves its own profile already; name another")
	}
	if _, err := sdk.Open(other, sdk.Options{}); err != nil {
		return err
	}
	if holder := queue.HolderOf(other); holder != nil && holder.Profile != own {
		return fmt.Errorf("another supervisor serves %s (process %d); stop it first", other, holder.PID)
	}
	theirs, err := queue.Open(other)
	if err == nil {
		err = errors.Join(theirs.Close(), s.withQueue(func(q *queue.Queue) error { return q.Attach(s.ctx, other, true) }))
	}
	return s.confirm(err, "Attached")
}

func detach(s *session) error {
	other, err := realPath(s.value("PROFILE"))
	if err != nil {
		return err
	}
	return s.confirm(s.withQueue(func(q *queue.Queue) error {
		if attached, err := q.Attached(s.ctx); err != nil || !slices.Contains(attached, other) {
			return cmp.Or[error](err, spec.Errorf(spec.NotFound, "%s is not attached; 'parley supervisor status' lists what is", other))
		}
		return q.Attach(s.ctx, other, false)
	}), "Detached")
}
