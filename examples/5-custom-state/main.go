// This program keeps a running total for each user, and emits it when the user goes quiet.
// It is the tidemark command with one handler added, and in Lambda it is each of the four functions.
package main

import (
	"math/big"

	"github.com/tidemark-stream/tidemark/shared/cli"
	"github.com/tidemark-stream/tidemark/shared/tidemark"
)

// Purchase is a row of the query.
type Purchase struct {
	Amount big.Rat
}

// Account is what is kept for a user.
type Account struct {
	Purchases int
	Spent     big.Rat
}

// Total is a row of the result.
type Total struct {
	UserID    string
	Purchases int
	Spent     *big.Rat `tidemark:",decimal(18,2)"`
}

type user = tidemark.Group[string, Account, Total]

func add(u *user, events []tidemark.Event[Purchase]) error {
	for _, event := range events {
		u.State.Purchases++
		u.State.Spent.Add(&u.State.Spent, &event.Row.Amount)
	}
	return nil
}

func report(u *user) error {
	u.Emit(Total{UserID: u.Key, Purchases: u.State.Purchases, Spent: &u.State.Spent})
	return nil
}

var handlers = tidemark.Handlers{
	"totals": tidemark.Process[string, Purchase, Account, Total]{OnEvents: add, OnTimeout: report},
}

func main() { cli.Main(cli.Options{Handlers: handlers}) }
