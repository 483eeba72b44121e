//go:build unix

package upgrade

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/store"
)

func TestTheLedgerStartsWithWhatTheReleaseHeld(t *testing.T) {
	t.Parallel()
	s := homeFrom(t, fixtureDir+"/usage-8.db.gz").Open()
	report := must(s.Usage(t.Context(), store.UsageParams{By: []store.UsageGroup{store.UsageBySession}}))
	spent := map[string]store.Usage{}
	for _, row := range report.Rows {
		spent[row.SessionID] = row.Usage
	}
	assert.Equal(t, map[string]store.Usage{
		"rewound":    {OutputTokens: 20, CostUSD: 5},    // $2, a rewind, and $3
		"turned":     {OutputTokens: 20, CostUSD: 1.75}, // $1 in a turn, $0.50 at its end, and $0.25 after it
		"cleared":    {OutputTokens: 10, CostUSD: 4},    // in a turn, whose entry a fork has kept
		"removed":    {OutputTokens: 10, CostUSD: 7},    // which its fork has kept
		"of-removed": {OutputTokens: 10, CostUSD: 8},
		"source":     {InputTokens: 200, OutputTokens: 20},
		"copy":       {InputTokens: 100, OutputTokens: 10}, // imported first, with both of the source's calls under new ids
	}, spent)
	assert.Equal(t, 1.75, must(s.Usage(t.Context(), store.UsageParams{Channel: "ops"})).Total.Usage.CostUSD)
	assert.Equal(t, int64(300), must(s.Session(t.Context(), "copy")).Usage.InputTokens, "as it was stored")
	assert.Empty(t, must(s.Doctor(t.Context(), store.DoctorParams{})).Damage())
}

func TestAReleasedBundleOfAForkAddsNothingToItsSource(t *testing.T) {
	t.Parallel()
	s := homeFrom(t, fixtureDir+"/usage-bundles-8.db.gz").Open()
	spent := map[string]float64{}
	for _, row := range must(s.Usage(t.Context(), store.UsageParams{By: []store.UsageGroup{store.UsageBySession}})).Rows {
		spent[row.SessionID] = row.Usage.CostUSD
	}
	assert.Equal(t, map[string]float64{
		"native":       2,  // its fork's fork was exported, removed and imported
		"native-fork":  3,  // in a turn
		"bundled":      5,  // imported after its fork
		"bundled-fork": 11, // of its own
	}, spent)
}
