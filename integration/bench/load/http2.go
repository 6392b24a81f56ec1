package load

import (
	"bytes"
	"net/http"
)

// http2 is a transport that holds one connection, since it is given one call
// at a time, and that cannot fall back to HTTP/1.
type http2 struct {
	plan   *Plan
	client *http.Client
}

func newHTTP2(plan *Plan) *http2 {
	transport := &http.Transport{TLSClientConfig: plan.TLS.Clone(), Protocols: new(http.Protocols), DisableCompression: true}
	transport.Protocols.SetHTTP2(true)
	return &http2{plan: plan, client: &http.Client{Transport: transport, Timeout: patience}}
}

func (c *http2) call(caller int, body *bytes.Buffer) (int, error) {
	request, err := http.NewRequest(http.MethodPost, "https://"+c.plan.Address+"/mcp", bytes.NewReader(c.plan.Body))
	if err != nil {
		return 0, err
	}
	request.Header = c.plan.Header.Clone()
	request.Header.Set("X-Forwarded-For", Address(caller).String())
	if c.plan.Credentials != nil {
		request.Header.Set("Authorization", "Bearer "+c.plan.Credentials[caller])
	}
	response, err := c.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = body.ReadFrom(response.Body)
	return response.StatusCode, err
}

func (c *http2) close() { c.client.CloseIdleConnections() }
