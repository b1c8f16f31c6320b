package yandex

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/manifest"
)

const (
	defaultIAM = "https://iam.api.cloud.yandex.net"
	iamPath    = "/iam/v1/tokens"

	maxCredentialBytes = 64 << 10
)

// keyLogin exchanges a JWT, signed with a service account's authorized key, for an
// IAM token. Like federatedLogin, it reads its file each time, because the file may be rotated.
func keyLogin(iam *service, keyFile string) loginFunc {
	return func(ctx context.Context) (token, error) {
		signed, err := signWithKey(keyFile)
		if err != nil {
			return token{}, err
		}
		// A JWT has no character that JSON escapes.
		r := request{method: http.MethodPost, path: iamPath, contentType: "application/json", body: []byte(`{"jwt":"` + signed + `"}`)}
		answer, err := exchange[struct {
			Token     string    `json:"iamToken"`
			ExpiresAt time.Time `json:"expiresAt"`
		}](ctx, iam, r, "check that the key in yandex.serviceAccountKeyFile still exists, and the node's clock")
		if err == nil && (answer.Token == "" || answer.ExpiresAt.IsZero()) {
			err = iam.malformedAnswer()
		}
		return token{answer.Token, answer.ExpiresAt}, err
	}
}

func signWithKey(keyFile string) (string, error) {
	text, err := manifest.ReadText(keyFile, maxCredentialBytes)
	if err != nil {
		return "", fault.Denied("cannot read yandex.serviceAccountKeyFile: mount the key there: %w", err)
	}
	// The parsers' own messages can quote the key.
	notAKey := fault.Denied("yandex.serviceAccountKeyFile is not an authorized key in JSON: make one with yc iam key create --output key.json")
	var key struct {
		ID         string `json:"id"`
		AccountID  string `json:"service_account_id"`
		PrivateKey string `json:"private_key"`
	}
	if json.Unmarshal(text, &key) != nil || key.ID == "" || key.AccountID == "" {
		return "", notAKey
	}
	private, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(key.PrivateKey))
	if err != nil {
		return "", notAKey
	}
	now := time.Now()
	unsigned := jwt.NewWithClaims(jwt.SigningMethodPS256, jwt.RegisteredClaims{
		Issuer:    key.AccountID,
		Audience:  jwt.ClaimStrings{defaultIAM + iamPath},
		IssuedAt:  jwt.NewNumericDate(now),
		ExpiresAt: jwt.NewNumericDate(now.Add(time.Hour)),
	})
	unsigned.Header["kid"] = key.ID
	signed, err := unsigned.SignedString(private)
	if err != nil {
		return "", notAKey
	}
	return signed, nil
}

// federatedLogin exchanges the pod's projected token for an IAM token, as in RFC 8693.
func federatedLogin(auth *service, federation config.YandexFederation) loginFunc {
	return func(ctx context.Context) (token, error) {
		projected, err := manifest.ReadText(federation.TokenFile, maxCredentialBytes)
		if err != nil {
			return token{}, fault.Denied("cannot read yandex.federation.tokenFile: mount a projected service account token there: %w", err)
		}
		form := url.Values{
			"grant_type":           {"urn:ietf:params:oauth:grant-type:token-exchange"},
			"requested_token_type": {"urn:ietf:params:oauth:token-type:access_token"},
			"subject_token_type":   {"urn:ietf:params:oauth:token-type:id_token"},
			"subject_token":        {strings.TrimSpace(string(projected))},
			"audience":             {federation.ServiceAccountID},
		}
		r := request{method: http.MethodPost, path: "/oauth/token", contentType: "application/x-www-form-urlencoded", body: []byte(form.Encode())}
		answer, err := exchange[struct {
			Token     string `json:"access_token"`
			ExpiresIn int32  `json:"expires_in"`
		}](ctx, auth, r, "check the federation's issuer and audience, and that yandex.federation.serviceAccountId has a federated credential for this pod")
		if err == nil && (answer.Token == "" || answer.ExpiresIn <= 0) {
			err = auth.malformedAnswer()
		}
		return token{answer.Token, time.Now().Add(time.Duration(answer.ExpiresIn) * time.Second)}, err
	}
}

// exchange sends a login request. Its errors never quote the answer, which can repeat the credential.
func exchange[T any](ctx context.Context, with *service, r request, advice string) (T, error) {
	var none T
	answer, err := with.send(ctx, r)
	switch {
	case err != nil:
		return none, err
	case answer.status == http.StatusOK:
		return decode[T](with, answer.body)
	case answer.status >= http.StatusBadRequest && answer.status <= http.StatusNotFound:
		return none, fault.Denied("%s refuses farscale's login with status %d: %s", with.name, answer.status, advice)
	default:
		return none, with.unexpected(answer)
	}
}
