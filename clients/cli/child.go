package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
)

// exitStatus ends parley as a program that it ran has ended, and says nothing.
type exitStatus int //nolint:errname // It is no failure of ours.

func (e exitStatus) Error() string { return "exit status " + strconv.Itoa(int(e)) }

func runInForeground(program *exec.Cmd) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := program.Start(); err != nil {
		return fmt.Errorf("cannot start %s: %w", program.Args[0], err)
	}
	ended := make(chan error, 1)
	go func() { ended <- program.Wait() }()
	for {
		select {
		case received := <-signals:
			if received != os.Interrupt && received != syscall.SIGQUIT { // The terminal has sent it those too.
				_ = program.Process.Signal(received)
			}
		case err := <-ended:
			failed, exited := errors.AsType[*exec.ExitError](err)
			if !exited {
				return err
			}
			if status, ok := failed.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return exitStatus(128 + status.Signal())
			}
			return exitStatus(failed.ExitCode())
		}
	}
}
