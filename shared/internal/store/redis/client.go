package redis

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// callTimeout bounds a call, with its connection and handshake. Redis only saves time, so it may not cost much.
const callTimeout = time.Second

// go-redis logs to standard error what it also returns.
func init() { logging.Disable() }

func newClient(address string) (redis.UniversalClient, error) {
	// No error repeats the address, which can hold a password.
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Hostname() == "" {
		return nil, errors.New("redis: the URL must be redis://HOST:PORT, or rediss://HOST:PORT for TLS")
	}
	cluster, err := takeCluster(u)
	if err != nil {
		return nil, err
	}
	// Each of these settings saves a round trip on connecting, or a wait on a server that is down.
	off := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	if cluster {
		o, err := redis.ParseClusterURL(u.String())
		if err != nil {
			return nil, err
		}
		o.ContextTimeoutEnabled, o.DisableIdentity, o.MaintNotificationsConfig = true, true, off
		o.Protocol, o.MaxRedirects, o.DialerRetries = cmp.Or(o.Protocol, 2), cmp.Or(o.MaxRedirects, 2), 1
		return redis.NewClusterClient(o), nil
	}
	o, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, err
	}
	o.ContextTimeoutEnabled, o.DisableIdentity, o.MaintNotificationsConfig = true, true, off
	// One retry replaces a connection that died while Lambda had the process frozen.
	o.Protocol, o.MaxRetries, o.DialerRetries = cmp.Or(o.Protocol, 2), cmp.Or(o.MaxRetries, 1), 1
	return redis.NewClient(o), nil
}

// takeCluster removes the parameter cluster, which go-redis does not know, and reports whether to use cluster mode.
func takeCluster(u *url.URL) (bool, error) {
	query := u.Query()
	if !query.Has("cluster") {
		host := u.Hostname()
		return strings.HasSuffix(host, ".cache.amazonaws.com") && (strings.Contains(host, ".serverless.") || strings.Contains(host, "clustercfg.")), nil
	}
	cluster, err := strconv.ParseBool(query.Get("cluster"))
	if err != nil {
		return false, fmt.Errorf("redis: cluster=%s in the URL: it must be true or false", query.Get("cluster"))
	}
	query.Del("cluster")
	u.RawQuery = query.Encode()
	return cluster, nil
}
