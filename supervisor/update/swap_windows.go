package update

import (
	"errors"
	"os"
	"os/exec"
)

// swap takes two steps, since Windows lets a running program be renamed but not replaced.
// The old one stays in the staging folder until a later update finds that it has ended.
func swap(staged, path string) error {
	aside := staged + ".old"
	if err := os.Rename(path, aside); err != nil {
		return err
	}
	if err := os.Rename(staged, path); err != nil {
		return errors.Join(err, os.Rename(aside, path))
	}
	return nil
}

// Restart runs the program that is now at the path and waits for it, since Windows has no exec.
func (p Program) Restart() error {
	cmd := exec.Command(p.Path, os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
