package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The script is only read.
func FuzzAnInterpreterIsAWordOfTheFirstLine(f *testing.F) {
	for _, script := range []string{"#!/usr/bin/env -S A=b python3 -u\nprint()", "#! /bin/sh\r\n", "\x7fELF"} {
		f.Add(script)
	}
	path := filepath.Join(f.TempDir(), "script")
	f.Fuzz(func(t *testing.T, script string) {
		require.NoError(t, os.WriteFile(path, []byte(script), 0o600))
		first, _, _ := strings.Cut(script, "\n")
		if interpreter, err := interpreterOf(path); err != nil {
			require.ErrorContains(t, err, path)
		} else {
			require.Contains(t, first, interpreter)
			require.Equal(t, strings.HasPrefix(first, "#!"), interpreter != "")
		}
	})
}
