package prometheus

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	promconfig "github.com/prometheus/common/config"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const jwtBearerGrant = "urn:ietf:params:oauth:grant-type:jwt-bearer" //nolint:gosec // The name of a grant, not a credential.

// login keeps an OAuth2 token. Prometheus's own client asks for one with no time
// limit, and follows redirects: one silent token server would hold every slot forever.
type login struct {
	config *promconfig.OAuth2
	http   *http.Client
	// token holds the current token, or nil. Whoever takes it out may renew it.
	token chan *oauth2.Token
}

func newLogin(config *promconfig.OAuth2, timeout time.Duration) (*login, error) {
	client, err := newHTTPClient(promconfig.HTTPClientConfig{TLSConfig: config.TLSConfig, ProxyConfig: config.ProxyConfig})
	if err != nil {
		return nil, err
	}
	client.Timeout = timeout // The JWT grant ignores its context.
	l := &login{config, client, make(chan *oauth2.Token, 1)}
	l.token <- nil
	return l, nil
}

func (l *login) authorize(ctx context.Context, request *http.Request) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case token := <-l.token:
		defer func() { l.token <- token }()
		if !token.Valid() {
			var err error
			if token, err = l.renew(context.WithValue(ctx, oauth2.HTTPClient, l.http)); err != nil {
				return err
			}
		}
		token.SetAuthHeader(request)
		return nil
	}
}

// forget drops a token that the server has refused although it has not expired.
func (l *login) forget() {
	select {
	case <-l.token:
		l.token <- nil
	default: // Another call holds the token. If it keeps this one, it is refused too, and drops it.
	}
}

func (l *login) renew(ctx context.Context) (*oauth2.Token, error) {
	c := l.config
	parameters := url.Values{}
	for name, value := range c.EndpointParams {
		parameters.Set(name, value)
	}
	if c.GrantType != jwtBearerGrant {
		secret, err := readSecret(c.ClientSecret, c.ClientSecretFile)
		if err != nil {
			return nil, err
		}
		grant := clientcredentials.Config{ClientID: c.ClientID, ClientSecret: secret, TokenURL: c.TokenURL, Scopes: c.Scopes, EndpointParams: parameters}
		return grant.Token(ctx)
	}

	key, err := readSecret(c.ClientCertificateKey, c.ClientCertificateKeyFile)
	if err != nil {
		return nil, err
	}
	algorithm, _ := jwt.GetSigningMethod(c.SignatureAlgorithm).(*jwt.SigningMethodRSA)
	grant := promconfig.JwtGrantTypeConfig{
		PrivateKey: []byte(key), PrivateKeyID: c.ClientCertificateKeyID, SigningAlgorithm: cmp.Or(algorithm, jwt.SigningMethodRS256),
		Iss: cmp.Or(c.Iss, c.ClientID), Subject: c.ClientID, Audience: c.Audience, PrivateClaims: c.Claims,
		TokenURL: c.TokenURL, Scopes: c.Scopes, EndpointParams: parameters,
	}
	return grant.TokenSource(ctx).Token()
}

func readSecret(inline promconfig.Secret, path string) (string, error) {
	if path == "" {
		return string(inline), nil
	}
	content, err := os.ReadFile(path) //nolint:gosec // The administrator names the file.
	return strings.TrimSpace(string(content)), err
}
