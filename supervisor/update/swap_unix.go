//go:build unix

package update

import (
	"os"
	"syscall"
)

func swap(staged, path string) error { return os.Rename(staged, path) }

// Restart becomes the program that is now at the path, with the same arguments and process ID.
func (p Program) Restart() error {
	return syscall.Exec(p.Path, os.Args, os.Environ()) //nolint:gosec // It is this process's own program.
}
