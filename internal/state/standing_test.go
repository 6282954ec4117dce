package state

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestStandingApprovalIsForOneAgentRuleAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		push, publish := Rule{Place: "policy.toml:3", Entry: "git push"}, Rule{Place: "policy.toml:3", Entry: "npm publish"}
		check(t, s.Describe(write, []Rule{push}, nil))
		check(t, s.Hold("7", write, "why"))
		yes := Approval{8, "someone"}
		must(s.Stand(must(s.Find("7")), yes, time.Hour))
		covered := func(agent string, rules ...Rule) bool {
			uncovered, by, err := s.Cover(agent, rules)
			check(t, err)
			return len(uncovered) == 0 && by == yes
		}
		if covered("other", push) || covered(write.Agent, publish) || covered(write.Agent, push, publish) {
			t.Error("the approval covers more than it was given for")
		}
		time.Sleep(time.Hour - 1)
		if !covered(write.Agent, push) {
			t.Error("the approval ended early")
		}
		time.Sleep(time.Nanosecond)
		if covered(write.Agent, push) {
			t.Error("the approval outlived its hour")
		}

		must(s.Stand(must(s.Find("7")), yes, time.Hour))
		if len(must(s.Withdraw("6"))) != 0 || len(must(s.Withdraw("7"))) != 1 || covered(write.Agent, push) {
			t.Error("the approval was not withdrawn by its own call's id alone")
		}
	})
}

func TestApprovalWithNoNameDoesNotTakeAnEarlierOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		for _, approval := range []Approval{{8, "someone"}, {}} {
			check(t, s.Hold("7", write, "why"))
			h := must(s.Find("7"))
			h.Approval = approval
			must(s.Approve(h))
			if got := must(s.Find("7")).Approval; got != approval {
				t.Errorf("approved by %v, and recorded as %v", approval, got)
			}
			must(s.Redeem(write))
			time.Sleep(time.Second)
		}
	})
}
