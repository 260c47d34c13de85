package cli

import (
	"maps"
	"slices"

	"parley/spec"
)

// explainLost says why some of a guest's rooms are missing from their list.
func (s *session) explainLost(lost []spec.LostRoom) {
	byHost := map[string]int{}
	for _, room := range lost {
		byHost[room.Host]++
	}
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		s.tell("%s was restored from a backup, which ended your access to %s there. Ask to be invited again.", host, count(byHost[host], "room"))
	}
}
