package ctl

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weftmq/weft/internal/admin"
	"github.com/weftmq/weft/internal/auth"
)

const maxPasswordBytes = 64 << 10

var userVerbs = []verb{
	{usage: "add_user USER [PASSWORD]", summary: "Add a user, who has no permissions yet", run: addUser, flags: func(f *pflag.FlagSet) {
		f.Bool("pre-hashed-password", false, "the password is a hash, as hash_password prints it")
	}},
	{usage: "delete_user USER", summary: "Delete a user, and close its connections", run: deleteUser},
	{usage: "change_password USER [PASSWORD]", summary: "Change a user's password", run: changePassword},
	{usage: "clear_password USER", summary: "Take away a user's password, so that it cannot log in", run: clearPassword},
	{usage: "authenticate_user USER [PASSWORD]", summary: "Check a user's password", run: authenticateUser},
	{usage: "hash_password [PASSWORD]", summary: "Print a password's salted hash; needs no broker", run: hashPassword},
	{usage: "set_user_tags USER [TAG...]", summary: "Replace a user's tags", run: setUserTags},
	{usage: "list_users", summary: "List users and their tags", run: listUsers},
	{usage: "set_user_limits USER JSON", summary: "Set a user's max-connections or max-channels", run: setUserLimits},
	{usage: "clear_user_limits USER LIMIT", summary: `Remove one of a user's limits, or "all"`, run: clearUserLimits},
	{usage: "list_user_limits", summary: "List users' limits", run: listUserLimits, flags: func(f *pflag.FlagSet) {
		f.String("user", auth.GuestName, "list this `USER`'s")
		f.Bool("global", false, "list every user's")
	}},
}

// password returns the argument at index, or else a line of standard input.
func (c *call) password(index int) (string, error) {
	if index < len(c.args) {
		return c.args[index], nil
	}
	if file, ok := c.in.(*os.File); ok && isTerminal(file) {
		_, _ = fmt.Fprint(c.errOut, "Password: ")
		typed, err := term.ReadPassword(int(file.Fd()))
		_, _ = fmt.Fprintln(c.errOut)
		return string(typed), err
	}
	lines := bufio.NewScanner(transform.NewReader(c.in, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxPasswordBytes)
	if !lines.Scan() {
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			return "", fail(exitData, "the password is longer than %d bytes", maxPasswordBytes)
		}
		return "", fail(exitData, "give the password as an argument or on standard input")
	}
	return strings.TrimSpace(lines.Text()), nil // As rabbitmqctl does.
}

func addUser(c *call) error {
	name := c.args[0]
	c.say(`Adding user "%s" ...`, name)
	password, err := c.password(1)
	if err != nil {
		return err
	}
	if err := c.get(nil, "users", name); err == nil {
		return fail(exitSoftware, `User "%s" already exists`, name)
	} else if !notFound(err) {
		return err
	}
	key := "password"
	if c.on("pre-hashed-password") {
		key = "password_hash"
	}
	if err := c.put(object{key: password, "tags": ""}, "users", name); err != nil {
		return err
	}
	c.say("Done. The user has no permissions yet; see 'weft ctl set_permissions --help'.")
	return nil
}

func deleteUser(c *call) error {
	c.say(`Deleting user "%s" ...`, c.args[0])
	return c.orWarning(c.ofUser(c.args[0], c.delete("users", c.args[0])))
}

// changeUser keeps what change leaves alone, since a PUT replaces both password and tags.
func (c *call) changeUser(change func(user object)) error {
	var old object
	if err := c.get(&old, "users", c.args[0]); err != nil {
		return c.ofUser(c.args[0], err)
	}
	user := object{"tags": old["tags"], "password_hash": old["password_hash"], "hashing_algorithm": old["hashing_algorithm"]}
	change(user)
	return c.put(user, "users", c.args[0])
}

func (c *call) replacePassword(password string) error {
	return c.changeUser(func(user object) {
		delete(user, "hashing_algorithm")
		if user["password_hash"] = ""; password != "" {
			delete(user, "password_hash")
			user["password"] = password
		}
	})
}

func changePassword(c *call) error {
	c.say(`Changing password for user "%s" ...`, c.args[0])
	password, err := c.password(1)
	if err != nil {
		return err
	}
	return c.replacePassword(password)
}

func clearPassword(c *call) error {
	c.say(`Clearing password for user "%s" ...`, c.args[0])
	return c.replacePassword("")
}

func setUserTags(c *call) error {
	c.say(`Setting tags for user "%s" to [%s] ...`, c.args[0], strings.Join(c.args[1:], ", "))
	return c.changeUser(func(user object) { user["tags"] = strings.Join(c.args[1:], ",") })
}

// authenticateUser logs in as the user. One who has no tag is turned away only after its password has passed.
func authenticateUser(c *call) error {
	name := c.args[0]
	c.say(`Authenticating user "%s" ...`, name)
	if strings.Contains(name, ":") {
		return fail(exitData, "HTTP cannot log in with a name that holds a colon")
	}
	password, err := c.password(1)
	if err != nil {
		return err
	}
	c.client = c.client.As(name, password)
	err = c.get(new(object), "whoami")
	if refusal, ok := errors.AsType[*admin.RefusedError](err); ok && refusal.Status == http.StatusUnauthorized {
		if refusal.Reason != "Not management user" {
			return fail(exitData, `failed to authenticate user "%s"`, name)
		}
	} else if err != nil {
		return err
	}
	c.result("Success")
	return nil
}

func hashPassword(c *call) error {
	password, err := c.password(0)
	if err != nil {
		return err
	}
	if password == "" {
		return fail(exitData, "the password must not be empty")
	}
	c.say("Will hash the password") // Scripts skip a first line.
	c.result("%s", auth.Hash(password))
	return nil
}

func listUsers(c *call) error {
	c.say("Listing users ...")
	return c.list([]column{{name: "user", field: "name"}, {name: "tags", field: "tags"}}, "users")
}
