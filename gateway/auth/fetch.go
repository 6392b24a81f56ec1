package auth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// Bounds on the accounts service and the issuer.
const (
	fetchTimeout   = 5 * time.Second
	maxReplyBytes  = 1 << 20
	maxHeaderBytes = 64 << 10
	maxConnections = 256
)

// newClient returns a client that talks only to the address it is given: it
// follows no redirect, and takes no proxy from the environment.
func newClient() *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			TLSHandshakeTimeout:    fetchTimeout,
			MaxResponseHeaderBytes: maxHeaderBytes,
			MaxConnsPerHost:        maxConnections,
			MaxIdleConnsPerHost:    maxConnections,
			IdleConnTimeout:        30 * time.Second,
		},
	}
}

// fetch sends a GET, with bearer as its credential unless that is empty. Its
// errors do not quote the address, which may hold a secret.
func fetch(ctx context.Context, client *http.Client, address, bearer string) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, nil, errors.New("the address is not a URL")
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "mcpgate")
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if len(body) > maxReplyBytes {
		return 0, nil, fmt.Errorf("the reply is longer than %d bytes", maxReplyBytes)
	}
	return response.StatusCode, body, err
}
