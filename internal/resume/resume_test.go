package resume

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDecide(t *testing.T) {
	all, back := []Rung{Native, Rebuilt, Injected}, []Rung{Rebuilt, Injected}
	for name, tc := range map[string]struct {
		change func(*Facts)
		rungs  []Rung
		reason string
	}{
		"a sound session":                   {func(*Facts) {}, all, ""},
		"an agent that takes no transcript": {func(f *Facts) { f.Rebuilds = false }, []Rung{Native, Injected}, ""},
		"an adopted session":                {func(f *Facts) { f.HasHistory = false }, []Rung{Native, New}, ""},
		"a first turn":                      {func(f *Facts) { f.NativeID, f.HasHistory = "", false }, []Rung{New}, ""},
		"no binding":                        {func(f *Facts) { f.NativeID = "" }, back, `agent "a" has no native session for this conversation`},
		"a fork":                            {func(f *Facts) { f.NativeID, f.NewFork = "", true }, back, "the session is a new fork"},
		"a rewind":                          {func(f *Facts) { f.Outdated = "rewound" }, back, "rewound"},
		"a rewind to the start":             {func(f *Facts) { f.Outdated, f.HasHistory = "rewound", false }, []Rung{New}, "rewound"},
		"missed prompts":                    {func(f *Facts) { f.Outdated, f.CanCatchUp = "behind", true }, all, ""},
		"missed prompts and damage": {
			func(f *Facts) { f.Outdated, f.CanCatchUp, f.Damage = "behind", true, errGone }, back, `the agent has lost native session "n": its transcript is gone`,
		},
		"a destroyed instance":     {func(f *Facts) { f.InstanceGone = true }, back, `the agent has lost native session "n": the instance that held it is gone`},
		"a kill":                   {func(f *Facts) { f.CutShort = true }, back, "the last turn was cut short, and the agent may not have saved it"},
		"a kill, with no rebuilds": {func(f *Facts) { f.CutShort, f.Rebuilds = true, false }, []Rung{Native, Injected}, ""},
	} {
		facts := Facts{Agent: "a", Rebuilds: true, HasHistory: true, NativeID: "n"}
		tc.change(&facts)
		assert.Equal(t, Decision{tc.rungs, tc.reason}, Decide(facts), name)
	}
}

func TestAfter(t *testing.T) {
	for _, tc := range []struct {
		Failure
		want Step
	}{
		{Failure{Rung: Native, Cause: Lost}, Descend},
		{Failure{Rung: Native, Cause: Lost, HidesTools: true}, Descend},
		{Failure{Rung: Native, Cause: Refused}, Stop},
		{Failure{Rung: Native, Cause: Refused, FailedBefore: true}, Descend},
		{Failure{Rung: Native, Cause: Crashed, FailedBefore: true, HidesTools: true}, Descend},
		{Failure{Rung: Native, Cause: TooLong, PromptIsLarger: true}, Descend},
		{Failure{Rung: Native, Cause: TooLong, HidesTools: true}, Stop},

		{Failure{Rung: Rebuilt, Cause: Lost, CanReduce: true}, Descend},
		{Failure{Rung: Rebuilt, Cause: Refused, CanReduce: true}, Repeat},
		{Failure{Rung: Rebuilt, Cause: Refused, CanReduce: true, Repeated: true}, Reduce},
		{Failure{Rung: Rebuilt, Cause: Crashed, Repeated: true}, Descend},
		{Failure{Rung: Rebuilt, Cause: TooLong, CanReduce: true, PromptIsLarger: true}, Reduce},
		{Failure{Rung: Rebuilt, Cause: TooLong, PromptIsLarger: true}, Stop},
		{Failure{Rung: Rebuilt, Cause: TooLong}, Descend},

		{Failure{Rung: Injected, Cause: TooLong, CanReduce: true}, Reduce},
		{Failure{Rung: Injected, Cause: TooLong, CanReduce: true, PromptIsLarger: true}, Stop},
		{Failure{Rung: Injected, Cause: Refused, CanReduce: true}, Stop},
		{Failure{Rung: Injected, Cause: Refused, CanReduce: true, FailedBefore: true, HidesTools: true}, Reduce},
		{Failure{Rung: Injected, Cause: Refused, CanReduce: true, FailedBefore: true}, Repeat},
		{Failure{Rung: Injected, Cause: Crashed, CanReduce: true, FailedBefore: true, HidesTools: true}, Stop},
	} {
		assert.Equal(t, tc.want, After(tc.Failure), "%+v", tc.Failure)
	}
}

func TestAfterKeepsItsRulesForEveryFailure(t *testing.T) {
	for _, rung := range []Rung{Native, Rebuilt, Injected, New} {
		for cause := Outage; cause <= Crashed; cause++ {
			for bits := range 1 << 6 {
				bit := func(i int) bool { return bits>>i&1 == 1 }
				f := Failure{rung, cause, bit(0), bit(1), bit(2), bit(3), bit(4), bit(5)}
				step := After(f)
				assert.False(t, step != Stop && (f.Worked || cause == Outage || cause == Interrupted), "tried again: %+v", f)
				assert.False(t, step == Descend && (rung == Injected || rung == New), "below the last rung: %+v", f)
				assert.False(t, step == Repeat && f.Repeated || step == Reduce && !f.CanReduce, "without end: %+v", f)
			}
		}
	}
}
