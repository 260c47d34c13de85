package engine

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dop251/goja"
)

// load returns a script's function, which is given the bundle's library and suite.
func load(t *testing.T, file, name string) func(input string) (map[string]any, error) {
	t.Helper()
	r, err := newRuntime()
	if errors.Is(err, ErrNotBuilt) && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	function, err := r.RunScript(file, strings.Replace(string(source), "export ", "", 1)+
		";(native, input) => "+name+"(machine.library, machine.suiteOf(native), JSON.parse(input))")
	if err != nil {
		t.Fatal(err)
	}
	run, _ := goja.AssertFunction(function)
	return func(input string) (map[string]any, error) {
		result, err := r.await(run(nil, r.primitives(), r.ToValue(input)))
		if err != nil {
			return nil, err
		}
		return result.Export().(map[string]any), nil
	}
}

func vectorFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../../shared/data/mls", name+".json"))
	if errors.Is(err, fs.ErrNotExist) && os.Getenv("CI") != "true" {
		t.Skip("the MLS test vectors are not in ../shared/data/mls")
	} else if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheWorkingGroupsVectors(t *testing.T) {
	t.Parallel()
	check := load(t, "../machine/vectors.js", "checkVectors")
	for file, wanted := range map[string]int64{"crypto-basics": 1, "passive-client-welcome": 8, "passive-client-handling-commit": 13} {
		form, field := `{"basics": [], "passive": %}`, `"initial_epoch_authenticator": "`
		if file == "crypto-basics" {
			form, field = `{"passive": [], "basics": %}`, `"out": "`
		}
		vectors := strings.Replace(form, "%", vectorFile(t, file), 1)
		if checked, err := check(vectors); err != nil || checked["vectors"] != wanted {
			t.Errorf("%s: checked %v, want %d vectors: %v", file, checked, wanted, err)
		}
		if _, err := check(strings.Replace(vectors, field, field+"00", 1)); err == nil || !strings.Contains(err.Error(), "is not 00") {
			t.Errorf("%s: an altered vector gave %v", file, err)
		}
	}
}

// Without the bundle's patches, a join fails or a removed member carries on.
func TestAGroupSurvivesChurn(t *testing.T) {
	t.Parallel()
	seen, err := load(t, "testdata/churn.js", "churn")(`{"seed": 7, "commits": 150}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, event := range []string{"joins", "removals", "replacements", "updates"} {
		if seen[event].(int64) < 10 {
			t.Errorf("the run had too few %s: %v", event, seen)
		}
	}
}

// Without its patch, the library looks for the leaf's way to the root for ever.
func TestAWelcomeWithALeafOutsideItsTreeIsRefused(t *testing.T) {
	t.Parallel()
	join := load(t, "testdata/stray.js", "joinWithUnmerged")
	if _, err := join(`[]`); err != nil {
		t.Fatal(err)
	}
	if _, err := join(`[1000]`); err == nil || !strings.Contains(err.Error(), "outside the tree") {
		t.Errorf("got %v, want the Welcome refused", err)
	}
}

// The patch that makes a long skip cheap must keep the same keys as the library would.
func TestTheLastSkippedKeysAreKept(t *testing.T) {
	t.Parallel()
	opened, err := load(t, "testdata/skip.js", "readOutOfOrder")(`[0, 288, 289, 298]`)
	if want := map[string]any{"299": true, "0": false, "288": false, "289": true, "298": true}; err != nil || !maps.Equal(opened, want) {
		t.Errorf("got %v, want %v: %v", opened, want, err)
	}
}
