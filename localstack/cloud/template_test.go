package cloud

import (
	"context"
	"fmt"
	"strings"
	"testing"
)

const sample = `{
  "Parameters": {"Size": {"Type": "Number", "Default": 1}, "Mode": {"Type": "String", "Default": "plain"}},
  "Conditions": {
    "Empty": {"Fn::Equals": [{"Ref": "Size"}, "0"]},
    "Extra": {"Fn::And": [{"Fn::Not": [{"Condition": "Empty"}]}, {"Fn::Or": [{"Condition": "Empty"}, {"Fn::Equals": [{"Ref": "Mode"}, "extra"]}]}]}
  },
  "Resources": {
    "A": {"Properties": {"List": [{"Fn::If": ["Extra", {"Fn::GetAtt": ["C", "Arn"]}, {"Ref": "AWS::NoValue"}]}, {"Ref": "Size"}], "Gone": {"Ref": "AWS::NoValue"}}},
    "B": {"Properties": {"Name": {"Fn::Sub": "${AWS::StackName}-${A}-${A.Arn}-${!A}"}}},
    "C": {"Condition": "Extra", "Properties": {"Condition": {"Bool": "kept"}}}
  },
  "Outputs": {"Out": {"Value": {"Fn::GetAtt": "B.Arn"}}, "Maybe": {"Condition": "Extra", "Value": {"Ref": "C"}}}
}`

func TestTemplatesAreResolved(t *testing.T) {
	const b = `B{"Name":"stack-A-arn:A-${A}"} `
	for _, c := range []struct {
		parameters map[string]string
		old, new   string // an edit of the sample
		want       string
	}{
		{want: `A{"List":[1]} ` + b + `map[Out:arn:B]`},
		{parameters: map[string]string{"Mode": "extra", "Size": "0"}, want: `A{"List":[0]} ` + b + `map[Out:arn:B]`},
		{parameters: map[string]string{"Mode": "extra"}, want: `C{"Condition":{"Bool":"kept"}} A{"List":["arn:C",1]} ` + b + `map[Maybe:C Out:arn:B]`},
		{parameters: map[string]string{"Sise": "2"}, want: "the template has no parameter Sise, only Mode, Size"},
		{parameters: map[string]string{"Size": "two"}, want: `the parameter Size must be a number, not "two"`},
		{old: `, "Default": "plain"`, want: "the parameter Mode has no default: give it a value"},
		{old: `${A}`, new: `${C}`, want: "the template refers to C, which it does not create"},
		{old: `${A}`, new: `${B}`, want: "B depends on itself"},
		{old: `A.Arn`, new: `A.Port`, want: "A.Port is not emulated"},
		{old: `Fn::Sub`, new: `Fn::Cidr`, want: "Fn::Cidr with 1 arguments is not emulated"},
	} {
		template, err := parseTemplate([]byte(strings.Replace(sample, c.old, c.new, 1)))
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		outputs, err := template.deploy(t.Context(), "stack", c.parameters, func(_ context.Context, r resource) (attributes, error) {
			got += r.id + string(r.properties) + " "
			return attributes{"Ref": r.id, "Arn": "arn:" + r.id}, nil
		})
		if got += fmt.Sprint(outputs); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}
