package cloud

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
)

type ruleProperties struct {
	ScheduleExpression string
	Targets            []struct{ Arn string }
}

func parseRate(expression string) (time.Duration, error) {
	units := map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour}
	var n int64
	var unit string
	if _, err := fmt.Sscanf(expression, "rate(%d %s", &n, &unit); err == nil {
		if rate := time.Duration(n) * units[strings.TrimRight(unit, "s)")]; rate > 0 {
			return rate, nil
		}
	}
	return 0, fmt.Errorf("the schedule %q is not emulated, only rate(N UNIT)", expression)
}

func (d *deployment) schedule(_ context.Context, id string, p ruleProperties) (attributes, error) {
	rate, err := parseRate(p.ScheduleExpression)
	if err != nil {
		return nil, err
	}
	s, rule := d.stack, arn("events", "rule/"+id)
	for _, target := range p.Targets {
		f, err := d.functionNamed(target.Arn)
		if err != nil {
			return nil, err
		}
		d.triggers = append(d.triggers, func(ctx context.Context) {
			for sleep(ctx, cmp.Or(s.config.Tick, rate)) {
				event := events.EventBridgeEvent{
					Version: "0", ID: rand.Text(), DetailType: "Scheduled Event", Source: "aws.events", AccountID: account,
					Time: time.Now().UTC().Truncate(time.Second), Region: Region, Resources: []string{rule}, Detail: json.RawMessage("{}"),
				}
				s.report(ctx, id, f.invoke(ctx, event))
			}
		})
	}
	return attributes{"Ref": id, "Arn": rule}, nil
}
