package rig

import (
	"archive/zip"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// MustExport has a demo's person "legal" export a matter, and returns the path of a zip that has passed "parley verify".
func (s *Server) MustExport(t testing.TB, matter, format string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "export.zip")
	s.MustCLI(t, "legal", "legal", "export", "--matter", matter, "--format", format, "--out", path)
	MustExit(t, Run(t, Command(t.Context(), "verify", path)), 0, "Verified")
	return path
}

// MustUnzip returns the text of all the files in an archive, one after another.
func MustUnzip(t testing.TB, path string) string {
	t.Helper()
	archive, err := zip.OpenReader(path)
	must(t, err)
	defer archive.Close()
	var all strings.Builder
	for _, file := range archive.File {
		text, err := fs.ReadFile(archive, file.Name)
		must(t, err)
		all.Write(text)
	}
	return all.String()
}
