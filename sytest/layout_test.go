package sytest_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// serverLayers lists the server's folders from the top down. A folder may import those of later layers.
var serverLayers = [][]string{
	{"homeserver"}, {"federation", "legal"}, {"mailbox", "mls", "artifact"}, {"authority"}, {"roomserver"}, {"internal"}, {"spec"},
}

// mayImport lists what the other folders may import, besides themselves.
var mayImport = map[string][]string{
	"cmd":         {"homeserver", "legal/witness", "gateway", "enclave", "artifact/scanner", "clients/cli", "supervisor/sandbox"},
	"clients/sdk": {"spec"},
	"clients/web": {"spec"},
	"clients/cli": {"supervisor", "mls/member", "clients/sdk", "spec"},
	"supervisor":  {"mls/member", "clients/sdk", "spec"},
	"mls/member":  {"mls/engine", "clients/sdk", "spec"},
	"mls/engine":  {"spec"},
	"gateway":     {"clients/sdk", "spec"},
	"enclave":     {"artifact/scanner", "clients/sdk", "spec"},
	"packaging":   {"supervisor/update", "spec"},
	"examples":    {"sytest/rig", "sytest/mockproviders", "clients/sdk", "spec"},
	"sytest":      {"clients/sdk", "spec"},
}

// exceptions are the single packages that reach outside their folder's rule.
var exceptions = map[string][]string{
	"clients/cli":              {"legal/bundle"},             // verifies exports offline; that package needs only spec
	"sytest/sealed":            {"mls/member", "mls/engine"}, // devices in the test's own process
	"sytest/bench":             {"mls/member"},
	"sytest/tasks":             {"mls/member"},
	"legal/witness":            {"clients/sdk"},                        // a role, which calls the core as a client does
	"homeserver":               {"clients/web"},                        // embeds the web client
	"homeserver/demo":          {"clients/sdk", "mls/member"},          // its people are clients like any other
	"homeserver/serve":         {"gateway/certfile", "gateway/egress"}, // settings that it shares with the gateways
	"authority/connection":     {"gateway/egress"},                     // the one client for outside addresses
	"artifact/scanner":         {"clients/sdk"},                        // a role is a client of the core
	"sytest/probe":             {"internal/keys"},                      // opens a database as its operator could
	"internal/store/storetest": {"sytest/testpg"},                      // only tests import it
}

func within(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

func checkImport(from, to string) error {
	allowed := slices.Clone(exceptions[from])
	for folder, others := range mayImport {
		if within(from, folder) {
			allowed = append(append(allowed, folder), others...)
		}
	}
	for i, layer := range serverLayers {
		for _, folder := range layer {
			if within(from, folder) && !within(from, "mls/member", "mls/engine") { // The members' side is a client.
				allowed = append(append(allowed, folder), slices.Concat(serverLayers[i+1:]...)...)
			}
		}
	}
	if !within(to, allowed...) {
		return fmt.Errorf("%s imports %s, but may import only %v", from, to, allowed)
	}
	return nil
}

// eachPackage returns what a "go list" template says of each package of the module.
func eachPackage(t *testing.T, template string) map[string]string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-e", "-f", "{{if .GoFiles}}{{.ImportPath}} "+template+"{{end}}", "parley/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		packages[strings.TrimPrefix(path, "parley/")] = text
	}
	if _, ok := packages["spec"]; !ok {
		t.Fatalf("go list did not find the module's packages: %s", out)
	}
	return packages
}

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	for _, planted := range [][2]string{{"spec", "internal/store"}, {"roomserver", "mailbox"}, {"clients/sdk", "internal/keys"}, {"sytest", "homeserver"}, {"misc", "spec"}, {"mls/member", "internal/keys"}, {"clients/cli", "mls"}} {
		if checkImport(planted[0], planted[1]) == nil {
			t.Errorf("the rules let %s import %s", planted[0], planted[1])
		}
	}
	for from, imports := range eachPackage(t, `{{join .Imports " "}} {{if eq .ImportPath "parley/sytest"}}{{join .XTestImports " "}}{{end}}`) {
		for path := range strings.FieldsSeq(imports) {
			if to, ours := strings.CutPrefix(path, "parley/"); ours {
				if err := checkImport(from, to); err != nil {
					t.Error(err)
				}
			}
		}
	}
}

func TestEveryPackageSaysWhatItIsFor(t *testing.T) {
	t.Parallel()
	for path, doc := range eachPackage(t, "{{.Doc}}") {
		if doc == "" {
			t.Errorf("%s has no package comment", path)
		}
	}
}
