package legal

import (
	"slices"
	"time"

	"parley/roomserver"
	"parley/spec"
)

func checkPeriod(period spec.Period) error {
	if !period.Until.IsZero() && !period.From.Before(period.Until) {
		return spec.Errorf(spec.InvalidRequest, "the period is empty: until must be after from")
	}
	return nil
}

func periodText(period spec.Period) (text string) {
	if !period.From.IsZero() {
		text = ", from " + period.From.UTC().Format(time.RFC3339)
	}
	if !period.Until.IsZero() {
		text += ", before " + period.Until.UTC().Format(time.RFC3339)
	}
	return text
}

// narrow leaves of each hold only what is within a period.
func narrow(holds []roomserver.Hold, period spec.Period) []roomserver.Hold {
	for i := range holds {
		h := &holds[i]
		if period.From.After(h.From) {
			h.From = period.From
		}
		if !period.Until.IsZero() && (h.Until.IsZero() || period.Until.Before(h.Until)) {
			h.Until = period.Until
		}
	}
	return holds
}

// overlap reports whether any of the periods has a moment from first to last.
func overlap(periods []spec.Period, first, last time.Time) bool {
	return slices.ContainsFunc(periods, func(p spec.Period) bool {
		return !last.Before(p.From) && (p.Until.IsZero() || first.Before(p.Until) && p.From.Before(p.Until))
	})
}
