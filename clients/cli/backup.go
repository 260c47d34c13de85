package cli

import (
	"io"

	"github.com/dustin/go-humanize"

	"parley/spec"
)

var backupCommand = command{
	use: "backup", short: "Save a signed, encrypted backup of the domain while it runs", run: backUp,
	long: `Save the domain's database and files while it runs. The backup opens only with the server's keys,
which are not in it: copy those to a safe place once, apart from the backups.`,
	example: "  parley admin backup --out monday.backup",
	flags:   []flag{{"out", "write the backup to `FILE`"}},
}

func backUp(s *session) error {
	if err := s.require("out"); err != nil {
		return err
	}
	needs, err := call(s, spec.GetBackupKeys, spec.Empty{})
	if err != nil {
		return err
	}
	result := struct {
		spec.BackupKeys
		Path  string `json:"path"`
		Bytes int64  `json:"bytes"`
	}{BackupKeys: needs, Path: s.value("out")}
	err = s.saveWhole(result.Path, func(w io.Writer) (err error) {
		result.Bytes, err = s.client.BackUp(s.ctx, w)
		return err
	})
	if err != nil {
		return err
	}
	return s.describe(result, row{"Saved", result.Path}, row{"Size", humanize.IBytes(uint64(result.Bytes))},
		row{"Keys", needs.Keys + " on the server; a restore needs a copy"})
}

var readmitCommand = command{
	use: "readmit [PERSON...]", short: "Let people sign in again after a restore; needs approval", run: readmit,
	long: `After a restore nobody can sign in, since the backup does not know who has left. First offboard
again whoever left after it was taken, and repeat changes of roles. Then readmit the others. Someone who
had removed a lost passkey needs "admin recover" instead.`,
	example: "  parley admin readmit --all\n  parley admin readmit dana",
	flags:   []flag{{"all", "readmit everyone who has no role"}},
}

func readmit(s *session) error {
	wanted := spec.Readmission{All: s.has("all")}
	for _, name := range s.arguments["PERSON"] {
		wanted.People = append(wanted.People, handle(name))
	}
	if !wanted.All && len(wanted.People) == 0 {
		return Usagef("name some people, or give --all")
	}
	done, err := call(s, spec.Readmit, body(wanted))
	if err != nil {
		return err
	}
	return s.describe(done, row{"Readmitted", done.Readmitted}, row{"Still waiting", done.Waiting}, row{"With a role, to be named", join(done.WithRoles)})
}
