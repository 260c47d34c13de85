package cli

import (
	"cmp"
	"fmt"

	"parley/clients/sdk"
	"parley/spec"
)

var serverDoctorCommand = command{use: "doctor", short: "Check the server, and say how to fix what is wrong", run: serverDoctor, signedOut: true}

// serverDoctor does not wait for a server that is away: that is the thing to report.
func serverDoctor(s *session) error {
	options := s.options()
	options.RetryFor = sdk.NoRetry
	if err := s.open(options); err != nil {
		return err
	}
	checkup, err := call(s, spec.GetCheckup, spec.Empty{})
	if code := spec.CodeOf(err); code == spec.Unavailable || code == "" && err != nil {
		checkup.Checks = []spec.Diagnosis{s.whyUnavailable(err)}
	} else if err != nil {
		return err
	}
	var rows []row
	var first error
	for _, found := range checkup.Checks {
		if rows = append(rows, row{found.Severity, found.Check, found.Detail}); found.Fix != "" {
			rows = append(rows, row{"", "fix", found.Fix})
		}
		if found.Severity == spec.CheckFailed {
			first = cmp.Or(first, fmt.Errorf("the %s check failed", found.Check))
		}
	}
	return cmp.Or(first, s.describe(checkup, rows...))
}

// whyUnavailable tells a server that is down from one whose database is, by asking what needs none.
func (s *session) whyUnavailable(cause error) spec.Diagnosis {
	if _, err := call(s, spec.GetServer, spec.Empty{}); err != nil {
		return spec.Diagnosis{Check: "server", Severity: spec.CheckFailed, Detail: err.Error(), Fix: "Start the server, and read its log. If it runs, check the network and any proxy in between."}
	}
	return spec.Diagnosis{Check: "database", Severity: spec.CheckFailed, Detail: cause.Error(), Fix: "Check that the database runs, has disk space and, if one is required, a synchronous standby. " +
		s.client.Identity().URL + spec.ReadyPath + " and the server's log name the cause. Service resumes by itself."}
}
