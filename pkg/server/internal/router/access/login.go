package access

import (
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/web/http1"
)

const (
	// LoginPath takes a username and a password, and gives a token.
	LoginPath     = "/auth/login"
	tokenLifetime = time.Hour
	// loginsPerSecond slows down the guessing of passwords.
	loginsPerSecond = 20
)

// Login is Fission's router login: one account, whose tokens every route then demands.
type Login struct {
	secret   string
	account  atomic.Pointer[account]
	attempts *limiter
}

type account struct {
	digest string
	// key signs the tokens. It depends on the password, so a new password ends them all.
	key []byte
}

// NewLogin returns a login that has no account yet. Routers with the same secret accept each other's tokens.
func NewLogin(secret string) *Login {
	return &Login{secret: secret, attempts: newLimiter(table.Rate{Requests: loginsPerSecond, Per: time.Second})}
}

// Update takes the account from an update of the table.
func (l *Login) Update(login *table.Login) {
	if login == nil || login.Digest == "" {
		l.account.Store(nil)
		return
	}
	l.account.Store(&account{login.Digest, []byte(web.Derive(l.secret, "login "+login.Digest))})
}

// Serve answers a request to LoginPath, unless it refuses it.
func (l *Login) Serve(w http.ResponseWriter, r *http1.Request, now time.Time) *Refusal {
	if refusal := l.attempts.take("", now); refusal != nil {
		refusal.Message = "there are too many attempts to log in"
		return refusal
	}
	var given struct{ Username, Password string }
	_ = http.NewResponseController(w).SetReadDeadline(now.Add(10 * time.Second))
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, 16<<10)).Decode(&given) != nil {
		return &Refusal{Status: http.StatusBadRequest, Message: `send JSON such as {"username": "...", "password": "..."}`}
	}
	known := l.account.Load()
	if known == nil {
		return unauthorized("nobody can log in, as the Secret of --router-login is missing or incomplete")
	}
	digest := table.Digest(given.Username, given.Password)
	if subtle.ConstantTimeCompare([]byte(digest), []byte(known.digest)) != 1 || !fitsHeader(given.Username) {
		return unauthorized("the username or the password is wrong")
	}
	token, err := known.sign(jwt.Claims{
		Subject: given.Username, IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(tokenLifetime)),
	})
	if err == nil {
		w.Header().Set("Cache-Control", "no-store")
		err = web.JSON(w, http.StatusCreated, map[string]string{"accesstoken": token, "tokentype": "Bearer"})
	}
	if err != nil {
		return &Refusal{Status: http.StatusInternalServerError, Message: "cannot sign a token: " + err.Error()}
	}
	return nil
}

func (a *account) sign(claims jwt.Claims) (string, error) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: a.key},
		new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(claims).Serialize()
}

// Authenticate names the caller of a request that has a token from Serve.
func (l *Login) Authenticate(r *http1.Request, now time.Time) (caller string, _ *Refusal) {
	var claims jwt.Claims
	known := l.account.Load()
	token, err := jwt.ParseSigned(bearerToken(r), []jose.SignatureAlgorithm{jose.HS256})
	if err != nil || known == nil || token.Claims(known.key, &claims) != nil || !now.Before(claims.Expiry.Time()) {
		return "", unauthorized("this needs a current token from `fission token create`, as Authorization: Bearer")
	}
	return claims.Subject, nil
}
