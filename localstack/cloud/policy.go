package cloud

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// policy is the statements of a role.
type policy []statement

type statement struct {
	Effect           string
	Action, Resource patterns
	Condition        json.RawMessage
}

// allows judges as IAM does, but takes every condition against the caller: it never allows, and always denies.
func (p policy) allows(action, resource string) bool {
	allowed := false
	for _, s := range p {
		if !s.Action.match(action) || !s.Resource.match(resource) {
			continue
		}
		if s.Effect != "Allow" {
			return false
		}
		allowed = allowed || s.Condition == nil
	}
	return allowed
}

// patterns are one string or a list of them, with the wildcards * and ?.
type patterns []*regexp.Regexp

var wildcards = strings.NewReplacer(`\*`, `.*`, `\?`, `.`)

func (p *patterns) UnmarshalJSON(raw []byte) error {
	texts := make([]string, 1)
	if json.Unmarshal(raw, &texts[0]) != nil {
		if err := json.Unmarshal(raw, &texts); err != nil {
			return err
		}
	}
	for _, text := range texts {
		pattern, err := regexp.Compile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(text)) + "$")
		if err != nil {
			return err
		}
		*p = append(*p, pattern)
	}
	return nil
}

func (p patterns) match(s string) bool {
	return slices.ContainsFunc(p, func(pattern *regexp.Regexp) bool { return pattern.MatchString(s) })
}
