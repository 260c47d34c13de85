package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"parley/spec"
)

const (
	minuteLayout = "2006-01-02 15:04"
	day          = 24 * time.Hour
)

// require refuses a flag that is missing or blank.
func (a arguments) require(flags ...string) error {
	for _, name := range flags {
		if strings.TrimSpace(a.value(name)) == "" {
			return Usagef("--%s is missing", name)
		}
	}
	return nil
}

// number returns a whole number from 1, or 0 if none was given.
func (a arguments) number(name string) (int, error) {
	if !a.has(name) {
		return 0, nil
	}
	n, err := strconv.Atoi(a.value(name))
	if err != nil || n < 1 {
		return 0, Usagef("--%s takes a whole number from 1, not %q", name, a.value(name))
	}
	return n, nil
}

func (a arguments) duration(name string, otherwise time.Duration) (time.Duration, error) {
	if !a.has(name) {
		return otherwise, nil
	}
	d, err := time.ParseDuration(a.value(name))
	if err != nil || d <= 0 {
		return 0, Usagef("--%s takes a length of time such as 90s, 45m or 1h30m, not %q", name, a.value(name))
	}
	return d, nil
}

// moment returns a point in time, or zero if none was given.
func (a arguments) moment(name string) (time.Time, error) {
	if !a.has(name) {
		return time.Time{}, nil
	}
	t, err := parseMoment(a.value(name), time.Local)
	if err != nil {
		return t, Usagef("--%s: %w", name, err)
	}
	return t, nil
}

// parseMoment takes only forms that mean the same in every country.
func parseMoment(text string, zone *time.Location) (time.Time, error) {
	spaced := strings.Replace(strings.TrimSpace(text), "T", " ", 1)
	errNoDate := fmt.Errorf("%q is not a date such as 2031-12-31, 2031-12-31 14:30 or 2031-12-31T14:30:00Z", text)
	if strings.HasPrefix(spaced, "0") { // The first moment of the year 1 would stand for none at all.
		return time.Time{}, errNoDate
	}
	for _, layout := range []string{time.DateTime + "Z07:00", minuteLayout + "Z07:00"} {
		if t, err := time.Parse(layout, spaced); err == nil {
			return t, nil
		}
	}
	for _, layout := range []string{time.DateOnly, minuteLayout, time.DateTime} {
		wall, err := time.Parse(layout, spaced)
		if err != nil {
			continue
		}
		t, _ := time.ParseInLocation(layout, spaced, zone)
		reads := func(shift time.Duration) bool { return t.Add(shift).Format(layout) == wall.Format(layout) }
		if layout == time.DateOnly && !reads(0) { // The clocks skipped this day's midnight.
			t = t.Add(time.Hour)
		} else if layout != time.DateOnly && (!reads(0) || reads(time.Hour) || reads(-time.Hour)) {
			return time.Time{}, fmt.Errorf("the clocks change at %q; add an offset such as +01:00", text)
		}
		return t, nil
	}
	return time.Time{}, errNoDate
}

// until returns a point in time that was given as one or by its distance from now, or zero if none was given.
func (a arguments) until(name string) (time.Time, error) {
	text := strings.TrimSpace(a.value(name))
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().Add(time.Duration(days) * day), nil
	} else if lifetime, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(lifetime), nil
	}
	moment, err := a.moment(name)
	if err != nil {
		err = Usagef("%w, or a time such as 12h or 7d", err)
	}
	return moment, err
}

// deadline takes a day to mean its end.
func (a arguments) deadline(name string) (time.Time, error) {
	if day, err := time.ParseInLocation(time.DateOnly, strings.TrimSpace(a.value(name)), time.Local); err == nil {
		return day.AddDate(0, 0, 1), nil
	}
	return a.until(name)
}

// period reads --from and --through in a zone.
func (a arguments) period(zone *time.Location) (period spec.Period, err error) {
	if a.has("from") {
		if period.From, err = parseMoment(a.value("from"), zone); err != nil {
			return period, Usagef("--from: %w", err)
		}
	}
	if !a.has("through") {
		return period, nil
	}
	through := strings.TrimSpace(a.value("through"))
	if day, err := time.Parse(time.DateOnly, through); err == nil {
		through = day.AddDate(0, 0, 1).Format(time.DateOnly)
	}
	if period.Until, err = parseMoment(through, zone); err != nil {
		return period, Usagef("--through: %w", err)
	}
	return period, nil
}

func (a arguments) classes() (classes []spec.Class) {
	for _, class := range slices.Compact(slices.Sorted(slices.Values(a["class"]))) {
		classes = append(classes, spec.Class(class))
	}
	return classes
}
