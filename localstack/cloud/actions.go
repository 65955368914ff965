package cloud

import (
	"encoding/json"
	"encoding/xml"
	"net/http"
	"path"
	"strings"
)

const s3ARN = "arn:aws:s3:::"

// describe returns the action and the resources that IAM would check for a request.
// One that it does not understand has no resources, and is refused.
func describe(service string, r *http.Request, body []byte) (action string, resources []string) {
	if service == "s3" {
		return describeS3(r, body)
	}
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if service == "sqs" {
		operation = strings.TrimSuffix(operation, "Batch")
	}
	var named struct {
		TableName, IndexName, QueueURL, StreamName, StreamARN, SecretID string
		RequestItems                                                    map[string]json.RawMessage
	}
	_ = json.Unmarshal(body, &named) // Then it names nothing.
	switch {
	case named.IndexName != "":
		resources = []string{arn(service, "table/"+named.TableName+"/index/"+named.IndexName)}
	case named.TableName != "":
		resources = []string{arn(service, "table/"+named.TableName)}
	case named.QueueURL != "":
		resources = []string{arn(service, path.Base(named.QueueURL))}
	case named.StreamARN != "":
		resources = []string{named.StreamARN}
	case named.StreamName != "":
		resources = []string{arn(service, "stream/"+named.StreamName)}
	case strings.HasPrefix(named.SecretID, "arn:"):
		resources = []string{named.SecretID}
	case named.SecretID != "":
		resources = []string{arn(service, "secret:"+named.SecretID+"-AbCdEf")} // AWS ends the ARN with six random characters.
	}
	for table := range named.RequestItems {
		resources = append(resources, arn(service, "table/"+table))
	}
	return service + ":" + operation, resources
}

func describeS3(r *http.Request, body []byte) (action string, resources []string) {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	query := r.URL.Query()
	query.Del("x-id") // the SDK's own note of the operation
	switch {
	case key == "" && r.Method == http.MethodGet && query.Has("list-type"):
		return "s3:ListBucket", []string{s3ARN + bucket}
	case key == "" && r.Method == http.MethodPost && query.Has("delete"):
		var deletion struct{ Object []struct{ Key string } }
		_ = xml.Unmarshal(body, &deletion) // Then it names nothing.
		for _, object := range deletion.Object {
			resources = append(resources, s3ARN+bucket+"/"+object.Key)
		}
		return "s3:DeleteObject", resources
	case key != "" && len(query) == 0:
		actions := map[string]string{http.MethodGet: "GetObject", http.MethodHead: "GetObject", http.MethodPut: "PutObject", http.MethodDelete: "DeleteObject"}
		if action, ok := actions[r.Method]; ok {
			return "s3:" + action, []string{s3ARN + bucket + "/" + key}
		}
	}
	return "s3:" + r.Method + " " + r.URL.RequestURI(), nil
}
