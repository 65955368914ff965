// Gateway puts several emulators of AWS behind one port, as LocalStack has its services.
//
//	gateway -listen 127.0.0.1:4566 -dynamodb URL -kinesis URL -rest URL
package main

import (
	"flag"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:4566", "the address to serve")
	var to backends
	urlFlag(&to.dynamodb, "dynamodb", "the `URL` of DynamoDB")
	urlFlag(&to.kinesis, "kinesis", "the `URL` of Kinesis")
	urlFlag(&to.rest, "rest", "the `URL` of every other service")
	flag.Parse()
	if to.dynamodb == nil || to.kinesis == nil || to.rest == nil {
		log.Fatal("give -dynamodb, -kinesis and -rest")
	}

	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		log.Fatal(err)
	}
	log.Print("listening on ", listener.Addr())
	log.Fatal(http.Serve(listener, to.proxy()))
}

func urlFlag(u **url.URL, name, usage string) {
	flag.Func(name, usage, func(text string) (err error) {
		*u, err = url.Parse(text)
		return err
	})
}

type backends struct{ dynamodb, kinesis, rest *url.URL }

func (b backends) of(r *http.Request) *url.URL {
	switch target := r.Header.Get("X-Amz-Target"); {
	case strings.HasPrefix(target, "DynamoDB_"):
		return b.dynamodb
	case strings.HasPrefix(target, "Kinesis_"):
		return b.kinesis
	default:
		return b.rest
	}
}

func (b backends) proxy() http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(b.of(r.In))
			r.Out.Host = r.In.Host // queue URLs are made from it
		},
		// Node closes a connection that has been idle for 5 seconds, and a request that races with that fails.
		Transport: &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 3 * time.Second, DisableCompression: true},
	}
}
