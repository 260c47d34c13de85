package scim

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"parley/spec"
)

const maxOperations = 100_000

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitzero"`
}

type patchRequest struct {
	Schemas    []string    `json:"schemas"`
	Operations []operation `json:"Operations"`
}

var (
	corePrefix     = regexp.MustCompile(`(?i)^urn:ietf:params:scim:schemas:core:2\.0:(User|Group):`)
	attributeName  = regexp.MustCompile(`^[^.\[]*`)
	filterOnMember = regexp.MustCompile(`^(\w+\[[^\]]+)\]\.(\w+ eq "[^"]*")$`)
	hasMember      = regexp.MustCompile(`(?i)^(id eq "[^"]*" and members) (eq "[^"]*")$`)
	hasManager     = regexp.MustCompile(`(?i)^id eq "[^"]*" and manager eq "[^"]*"$`)
)

// standardFilter rewrites Entra ID's emails[type eq "work"].value eq "…", which the grammar lacks,
// and its questions about a group's member and a user's manager, who is not kept.
func standardFilter(text string) string {
	if hasManager.MatchString(text) {
		return `id eq ""`
	}
	return hasMember.ReplaceAllString(filterOnMember.ReplaceAllString(text, "$1 and $2]"), "${1}[value $2]")
}

// standardPatch gives every operation a path, and drops those on attributes that are not
// kept. The library would refuse the whole request for one of those, and with it a
// deactivation that came along with a new manager.
func standardPatch(body []byte, kept []string) ([]byte, error) {
	var request patchRequest
	if err := json.Unmarshal(body, &request, json.MatchCaseInsensitiveNames(true)); err != nil || len(request.Operations) == 0 || len(request.Operations) > maxOperations {
		return nil, spec.Errorf(spec.InvalidRequest, "the body must be a PatchOp in JSON, with 1 to %d Operations", maxOperations)
	}
	var single []operation
	for _, op := range request.Operations {
		values, several := op.Value.(map[string]any)
		if op.Path != "" {
			single = append(single, op)
			continue
		} else if !several || strings.EqualFold(op.Op, "remove") {
			return nil, spec.Errorf(spec.InvalidRequest, "an operation without a path must add or replace an object of attributes")
		}
		for _, path := range slices.Sorted(maps.Keys(values)) {
			single = append(single, operation{op.Op, path, values[path]})
		}
	}
	// The library wants at least one operation, and takes this one to change nothing.
	request.Operations = []operation{{Op: "add", Value: map[string]any{}}}
	for _, op := range single {
		op.Path = corePrefix.ReplaceAllString(op.Path, "")
		name := attributeName.FindString(op.Path)
		if !strings.EqualFold(name, "externalId") && !slices.ContainsFunc(kept, func(k string) bool { return strings.EqualFold(k, name) }) {
			continue
		} else if err := checkExpression(op.Path); err != nil {
			return nil, err
		}
		if op.Value == nil && strings.EqualFold(op.Op, "replace") {
			op.Op = "remove"
		}
		if list, ok := op.Value.([]any); ok && len(list) == 0 && !strings.EqualFold(op.Op, "replace") {
			continue // To remove nobody is not to remove everybody.
		}
		request.Operations = append(request.Operations, op)
	}
	return json.Marshal(request)
}
