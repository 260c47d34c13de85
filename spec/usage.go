package spec

import "cmp"

// Usage's arithmetic treats tokens and spend each by itself.

// Plus returns the sum.
func (u Usage) Plus(v Usage) Usage { return Usage{u.Tokens + v.Tokens, u.SpendMicros + v.SpendMicros} }

// Minus returns the difference, which can be negative.
func (u Usage) Minus(v Usage) Usage { return Usage{u.Tokens - v.Tokens, u.SpendMicros - v.SpendMicros} }

// Beyond returns by how much u exceeds v, if at all.
func (u Usage) Beyond(v Usage) Usage { return u.Minus(v).AtLeast(Usage{}) }

// AtMost returns the lower amounts.
func (u Usage) AtMost(v Usage) Usage {
	return Usage{min(u.Tokens, v.Tokens), min(u.SpendMicros, v.SpendMicros)}
}

// AtLeast returns the higher amounts.
func (u Usage) AtLeast(v Usage) Usage {
	return Usage{max(u.Tokens, v.Tokens), max(u.SpendMicros, v.SpendMicros)}
}

// Or takes from usual the amounts that u leaves at zero.
func (u Usage) Or(usual Usage) Usage {
	return Usage{cmp.Or(u.Tokens, usual.Tokens), cmp.Or(u.SpendMicros, usual.SpendMicros)}
}

// Total returns what a budget allows in all.
func (b Budget) Total() Usage { return Usage{b.Tokens, b.SpendMicros} }
