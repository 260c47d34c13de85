package rules

import (
	"maps"
	"slices"
	"strings"

	"parley/spec"
)

// Fields that a rule does not name are free, so that a mission need not list a title. But
// whoever holds "to" to one person does not mean that "cc" can be anyone.

const addressForm = `[^\s<>,;"/]+@[^\s<>,;"/]+`

var (
	address     = spec.Pattern(addressForm)
	oneAddress  = spec.Pattern(`^"` + addressForm + `"$`)
	addressList = spec.Pattern(`^[\s,;]*(([^<>,;\n]*<` + addressForm + `>|` + addressForm + `)[\s,;]*)+$`)
	// These two match a [bareName].
	copyName      = spec.Pattern(`^(b?cc|replyto|(to|b?cc)(addr[a-z]*|email|list))$|(recipient|attendee|invitee|guest|participant)(addr[a-z]*|email|id|list)?$`)
	recipientName = spec.Pattern(`^(to|channel)(id)?$`)
)

func namesRecipients(name string) bool {
	name = bareName(name)
	return copyName().MatchString(name) || recipientName().MatchString(name)
}

func isAddress(value string) bool {
	return strings.Contains(value, "@") && oneAddress().MatchString(value)
}

// otherRecipient returns a field that would reach someone besides those to whom the judged fields hold a call.
func otherRecipient(request *Request, judged []field, given spec.FieldValues) (name string) {
	if !slices.ContainsFunc(judged, func(f field) bool { return f.addresses || slices.ContainsFunc(given[f.name], isAddress) }) {
		return ""
	}
	known := map[string]bool{}
	for _, values := range given {
		for _, value := range values {
			known[textOf(value)] = true
		}
	}
	return findRecipient(request.tree, "", "", known)
}

func findRecipient(node any, name, bare string, known map[string]bool) string {
	switch node := node.(type) {
	case object:
		for _, member := range slices.Sorted(maps.Keys(node.members)) {
			if found := findRecipient(node.members[member], name+"/"+member, bareName(member), known); found != "" {
				return found
			}
		}
	case []any:
		for _, item := range node {
			if found := findRecipient(item, name, bare, known); found != "" {
				return found
			}
		}
	case string:
		if node != "" && !known[node] && (copyName().MatchString(bare) || addressesAnother(node, bare, known)) {
			return name
		}
	}
	return ""
}

// addressesAnother passes over prose, which can mention anyone.
func addressesAnother(text, bare string, known map[string]bool) bool {
	return strings.Contains(text, "@") && (recipientName().MatchString(bare) ||
		addressList().MatchString(text) && slices.ContainsFunc(address().FindAllString(text, -1), func(found string) bool { return !known[found] }))
}
