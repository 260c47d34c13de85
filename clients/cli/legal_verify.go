package cli

import (
	"fmt"
	"os"

	"parley/legal/bundle"
)

var verifyCommand = command{
	use: "verify FILE", short: "Check a legal export, offline", run: verifyExport, profileless: true,
	long: `It checks the signed manifest, every file, each room's chain, the audit log's proofs, and
that the readable files say what the signed events say. Anyone can make keys, so get the
domain's fingerprint by another way than the export, and give it here.`,
	flags: []flag{{"fingerprint", "fail unless the domain's keys have this `FINGERPRINT`"}},
}

func verifyExport(s *session) error {
	if s.has("fingerprint") && s.require("fingerprint") != nil {
		return Usagef("--fingerprint is empty") // An unset variable in a script must not unpin it.
	}
	file, err := os.Open(s.value("FILE"))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	result, err := bundle.Verify(s.ctx, file, info.Size(), s.value("fingerprint"))
	if err != nil {
		return fmt.Errorf("%s FAILS verification: %s", file.Name(), err.Error())
	}
	some := func(n int64, text string) string { return when(n > 0, count(n, "event")+text) }
	return s.describe(result,
		row{"Verified", fmt.Sprintf("%s and %s in %s", count(result.Events, "event"), count(result.Files, "file"), count(result.Rooms, "room"))},
		row{"Matter", result.Matter}, row{"Domain", result.Domain}, row{"Sealed", result.SealedAt},
		row{"Fingerprint", result.Fingerprint + when(!s.has("fingerprint"), " (not pinned: compare it with the one that the domain gave you)")},
		row{"Rotated", when(result.PinRetired, "the fingerprint that you gave is of a retired key; if that was stolen, only the present one proves anything")},
		row{"Partners' keys", joinPairs(result.Partners)}, row{"Manifest", result.Manifest},
		row{"Not exported", when(result.Omissions > 0, fmt.Sprintf("%d, each with its reason in report.csv", result.Omissions))},
		row{"Decrypted", some(result.Opened, ", on the word of the domain's enclave or archive member")},
		row{"Vouched", some(result.Vouched, ", whose earlier owner's signature the domain could not check")})
}
