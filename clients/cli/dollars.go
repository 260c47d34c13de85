package cli

import (
	"fmt"
	"strconv"
	"strings"

	"parley/spec"
)

const microsPerDollar = 1_000_000

var dollarsPattern = spec.Pattern(`^\$?(\d{0,7})(?:\.(\d{1,6}))?$`)

// parseDollars returns millionths of a dollar, or 0 for what is not an amount.
func parseDollars(text string) int64 {
	parts := dollarsPattern().FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return 0
	}
	micros, _ := strconv.ParseInt(parts[1]+(parts[2] + "000000")[:6], 10, 64)
	return micros
}

// dollars is exact, and shows at least cents.
func dollars(micros int64) string {
	fraction := fmt.Sprintf("%06d", micros%microsPerDollar)
	return fmt.Sprintf("$%d.%s%s", micros/microsPerDollar, fraction[:2], strings.TrimRight(fraction[2:], "0"))
}
