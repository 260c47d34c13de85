package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"strconv"

	"parley/internal/fair"
	"parley/spec"
)

// Quotas are the amounts that one person or partner may create. Those of files are under [files].
type Quotas struct {
	PersonRoomsPerDay   int64 `toml:"person_rooms_per_day"`
	PersonSizePerDay    Size  `toml:"person_size_per_day"`
	PartnerRooms        int64 `toml:"partner_rooms"`
	PartnerEventsPerDay int64 `toml:"partner_events_per_day"`
	PartnerSizePerDay   Size  `toml:"partner_size_per_day"`
}

var defaultQuotas = Quotas{
	PersonRoomsPerDay: 20_000, PersonSizePerDay: Size{10 << 30},
	PartnerRooms: 50_000, PartnerEventsPerDay: 20_000_000, PartnerSizePerDay: Size{50 << 30},
}

// Amounts returns the quotas as plain numbers.
func (q Quotas) Amounts() fair.Amounts {
	return fair.Amounts{
		PersonRoomsPerDay: q.PersonRoomsPerDay, PersonBytesPerDay: q.PersonSizePerDay.Bytes,
		PartnerRooms: q.PartnerRooms, PartnerEventsPerDay: q.PartnerEventsPerDay, PartnerBytesPerDay: q.PartnerSizePerDay.Bytes,
	}
}

// Signals names the transmitter whose security events revoke access.
type Signals struct {
	Issuer  string `toml:"issuer"`
	JWKSURL string `toml:"jwks_url"`
	// Audience is the public URL by default.
	Audience string `toml:"audience"`
}

func (c *Config) checkOperations() error {
	rates := c.Rates
	return errors.Join(
		checkRate("anonymous", rates.Anonymous), checkRate("requests", rates.Requests), checkRate("sends", rates.Sends),
		checkRate("person", rates.Person), checkRate("agent", rates.Agent), checkRate("room", rates.Room), checkRate("partner", rates.Partner),
		c.Quotas.check(), c.Signals.check(), c.checkMetrics(),
	)
}

func checkRate(name string, rate fair.Rate) error {
	if rate.PerSecond > 0 && !math.IsInf(rate.PerSecond, 0) && rate.Burst > 0 {
		return nil
	}
	return fmt.Errorf("[rates.%s] needs per_second and burst to be finite and above 0", name)
}

func (q Quotas) check() error {
	if min(q.PersonRoomsPerDay, q.PersonSizePerDay.Bytes, q.PartnerRooms, q.PartnerEventsPerDay, q.PartnerSizePerDay.Bytes) <= 0 {
		return errors.New("every amount under [quotas] must be above 0; to lift one, make it large")
	}
	return nil
}

func (s *Signals) check() error {
	if s == nil {
		return nil
	}
	keys, err := url.Parse(s.JWKSURL)
	if s.Issuer == "" || err != nil || keys.Host == "" || keys.Scheme != "https" && (keys.Scheme != "http" || !spec.IsLoopback(keys.Hostname())) {
		return errors.New("[signals] needs issuer, and a jwks_url that starts with https://")
	}
	return nil
}

func (c *Config) checkMetrics() error {
	host, port, _ := net.SplitHostPort(c.MetricsListen)
	if _, err := strconv.ParseUint(port, 10, 16); c.MetricsListen != "" && (err != nil || host == "") {
		return fmt.Errorf("metrics_listen is %q; it must be a host and a port, such as 127.0.0.1:9470", c.MetricsListen)
	}
	return nil
}
