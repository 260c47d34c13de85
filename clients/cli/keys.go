package cli

import "parley/spec"

const keyKinds = "domain|receipt|audit|approval|lease|export|token|room"

var keyCommands = command{use: "keys", short: "List and rotate the domain's keys", subcommands: []command{
	{use: "list", short: "List the domain's keys, and when each was rotated", run: func(s *session) error {
		return s.listKeys(call(s, spec.ListKeys, spec.Empty{}))
	}},
	{
		use: "rotate " + keyKinds, short: "Rotate one kind of key; needs approval", run: rotateDomainKey,
		long: `What the old key signed still verifies, and no client or partner has to do anything.
The domain key takes all the others with it.`,
		example: "  parley admin keys rotate receipt",
	},
}}

func rotateDomainKey(s *session) error {
	kind := spec.KeyKind(s.value(keyKinds))
	keys, err := call(s, spec.RotateDomainKey, body(spec.NewKey{Kind: kind}))
	if err == nil && kind == spec.DomainKeyKind {
		s.tell("Backups from now on can be restored only with the server's key file as it is now. Copy it again.")
	}
	return s.listKeys(keys, err)
}

func (s *session) listKeys(keys spec.KeyList, err error) error {
	return list(s, each(keys.Keys, err), "KIND,GENERATION,ROTATED,KEPT IN", func(key *spec.KeyGeneration) row {
		return row{key.Kind, key.Generation, key.RotatedAt, when(key.Kind == spec.DomainKeyKind, keys.Custody)}
	})
}
