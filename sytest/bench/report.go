package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// figure is one line of the JSON output.
type figure struct {
	Workload string  `json:"workload"`
	Subject  string  `json:"subject"`
	Value    float64 `json:"value"`
	Unit     string  `json:"unit"`
}

// measure says what a figure counts, and any goals for Parley's, as ratios to a peer's or to its own in another workload.
type measure struct {
	unit          string
	peer          string
	floor, target float64
}

var measures = map[string]measure{
	"single":           {"acks/s", jetstream, 0.6, 1},
	"spread":           {"acks/s", jetstream, 1, 2},
	"hot":              {"acks/s", jetstream, 2, 4},
	"http":             {"acks/s", dendrite, 15, 25},
	"fanout":           {"deliveries/s", jetstream, 1, 2},
	"latency":          {"ms", jetstream, 2, 0.5},
	"catchup":          {"events/s", dendrite, 4, 10},
	"large":            {unit: "acks/s"},
	"lines":            {unit: "acks/s"},
	"relayed":          {"acks/s", "hot", 0.5, 0.5},
	"guests":           {"acks/s", "hot", 0.5, 0.5},
	"transfer":         {unit: "events/s"},
	"frozen":           {unit: "ms"},
	"drain":            {unit: "ms"},
	"search":           {unit: "ms"},
	"sealed":           {unit: "ms"},
	"unsealed":         {unit: "ms"},
	"sealedadd":        {unit: "ms"},
	"sealedremove":     {unit: "ms"},
	"sealedread":       {unit: "events/s"},
	"restricted":       {unit: "ms"},
	"unrestricted":     {unit: "ms"},
	"restrictedadd":    {unit: "ms"},
	"restrictedremove": {unit: "ms"},
	"restrictedread":   {unit: "events/s"},
	"outside":          {unit: "ms"},
	"relate":           {unit: "ms"},
	"guard":            {unit: "ms"},
	"guardfacts":       {unit: "ms"},
	"proxied":          {unit: "ms"},
	"answer":           {unit: "ms"},
	"task":             {unit: "ms"},
	"supervisor":       {unit: "MiB idle"},
	"a2a":              {"acks/s", "a2abare", 0.5, 0.5},
	"a2abare":          {unit: "acks/s"},
	"upload":           {unit: "MB/s"},
	"scan":             {unit: "MB/s"},
	"download":         {unit: "MB/s"},
	"filememory":       {unit: "MiB peak"},
	"export":           {unit: "events/s"},
	"verify":           {unit: "events/s"},
	"backup":           {unit: "events/s"},
	"restore":          {unit: "events/s"},
	"exportmemory":     {unit: "MiB peak"},
	"verifymemory":     {unit: "MiB peak"},
	"brokered":         {unit: "ms"},
	"page":             {unit: "ms"},

	"scripts":       {unit: "acks/s", peer: "spread"},
	"scriptsdrain":  {unit: "ms"},
	"scriptssearch": {unit: "ms"},
	"skewed":        {unit: "acks/s", peer: "spread"},
	"threaded":      {unit: "acks/s", peer: "hot"},
	"threadpage":    {unit: "ms"},
	"threadroot":    {unit: "ms"},
	"mcpsend":       {unit: "ms"},
	"mcpread":       {unit: "ms"},

	"filled":           {unit: "acks/s", peer: "unfilled", target: 0.75},
	"unfilled":         {unit: "acks/s"},
	"filling":          {unit: "acks/s"},
	"filleddrain":      {unit: "ms"},
	"filledready":      {unit: "ms"},
	"filledpage":       {unit: "ms"},
	"filledsearch":     {unit: "ms"},
	"filledsearchtwo":  {unit: "ms"},
	"filledsearchnone": {unit: "ms"},
	"filledmemory":     {unit: "MiB peak"},
	"coldpage":         {unit: "ms"},
	"coldsearch":       {unit: "ms"},
	"crowdsend":        {unit: "ms", peer: "fewsend", target: 2},
	"fewsend":          {unit: "ms"},
	"crowdjoin":        {unit: "ms", peer: "fewjoin", target: 2},
	"fewjoin":          {unit: "ms"},
	"crowdroster":      {unit: "ms", peer: "fewroster"},
	"fewroster":        {unit: "ms"},
	"firstsync":        {unit: "ms"},
	"resume":           {unit: "ms", peer: "fewresume"},
	"fewresume":        {unit: "ms"},
	"resumeall":        {unit: "ms"},
	"sockets":          {unit: "KiB each"},
	"idlememory":       {unit: "MiB idle"},
	"reconnect":        {unit: "ms"},
	"storm":            {unit: "ms", peer: "stormidle", target: 3},
	"stormidle":        {unit: "ms"},
	"exporting":        {unit: "ms", peer: "exportingidle", target: 3},
	"exportingidle":    {unit: "ms"},
	"purging":          {unit: "ms", peer: "purgingidle", target: 3},
	"purgingidle":      {unit: "ms"},
	"purged":           {unit: "events/s"},

	"soak":                {unit: "operations/s"},
	"soakmemory":          {unit: "MiB", peer: "soakmemoryfirst"},
	"soakmemoryfirst":     {unit: "MiB"},
	"soakgoroutines":      {unit: "goroutines", peer: "soakgoroutinesfirst"},
	"soakgoroutinesfirst": {unit: "goroutines"},
	"soakwal":             {unit: "MiB", peer: "soakwalfirst"},
	"soakwalfirst":        {unit: "MiB"},
}

// isCost reports whether less is better.
func (m measure) isCost() bool { return !strings.HasSuffix(m.unit, "/s") }

// reaches reports whether a is at least as good as b.
func (m measure) reaches(a, b float64) bool {
	if m.isCost() {
		return a <= b
	}
	return a >= b
}

func (m measure) round(value float64) float64 {
	if m.isCost() {
		return math.Round(value*100) / 100
	}
	return math.Round(value)
}

func (m measure) verdict(ratio, goal float64) string {
	if goal == 0 {
		return ""
	}
	bound, verdict := "≥", "missed"
	if m.isCost() {
		bound = "≤"
	}
	if m.reaches(ratio, goal) {
		verdict = "met"
	}
	return fmt.Sprintf("%s %g× %s", bound, goal, verdict)
}

func printTable(to io.Writer, figures []figure) error {
	values := map[[2]string]float64{}
	for _, f := range figures {
		values[[2]string{f.Workload, f.Subject}] = f.Value
	}
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Workload\tSubject\tFigure\tRatio\tFloor\tTarget")
	for _, f := range figures {
		m, goals := measures[f.Workload], "\t\t"
		if peer := cmp.Or(values[[2]string{f.Workload, m.peer}], values[[2]string{m.peer, f.Subject}]); peer > 0 && strings.HasPrefix(f.Subject, parley) {
			ratio := f.Value / peer
			goals = fmt.Sprintf("%.2f× %s\t%s\t%s", ratio, m.peer, m.verdict(ratio, m.floor), m.verdict(ratio, m.target))
		}
		fmt.Fprintf(table, "%s\t%s\t%s %s\t%s\n", f.Workload, f.Subject, humanize.Commaf(f.Value), f.Unit, goals)
	}
	return table.Flush()
}
