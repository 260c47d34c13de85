package dist_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

// typeErrors checks the program's own packages as the compiler would for a system. It skips
// the bodies of other modules' functions, and so takes seconds where compiling takes minutes.
func typeErrors(t *testing.T, system, architecture string, overlay map[string][]byte) (found []string) {
	t.Helper()
	loaded, err := packages.Load(&packages.Config{
		Context: t.Context(), Overlay: overlay,
		Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesSizes,
		Env:  append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture, "GOFLAGS=-buildvcs=false"),
		ParseFile: func(files *token.FileSet, path string, source []byte) (*ast.File, error) {
			file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
			if err == nil && !strings.HasPrefix(path, checkout+string(filepath.Separator)) {
				for _, declaration := range file.Decls {
					if function, ok := declaration.(*ast.FuncDecl); ok {
						function.Body = nil
					}
				}
			}
			return file, err
		},
	}, "parley/cmd/parley")
	require.NoError(t, err)
	for pkg := range packages.Postorder(loaded) {
		for _, fault := range pkg.Errors {
			if strings.HasPrefix(pkg.PkgPath, "parley/") || fault.Kind != packages.TypeError {
				found = append(found, fault.Error())
			}
		}
	}
	return found
}

func TestTheProgramCompilesForWindowsAndMacOS(t *testing.T) {
	require.Empty(t, typeErrors(t, "darwin", "arm64", nil))

	planted := map[string][]byte{
		filepath.Join(checkout, "cmd", "parley", "planted.go"): []byte("package main\nimport \"syscall\"\nfunc _() { _ = syscall.Kill }"),
	}
	found := typeErrors(t, "windows", "amd64", planted)
	require.Len(t, found, 1, "the planted fault must be the only one")
	require.Contains(t, found[0], "planted.go")
}
