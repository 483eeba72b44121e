package main

func Example() {
	main()
	// Output:
	// call-1-1 forecast ran: Dry until Sunday.
	// call-1-2 forecast shares the result of call-1-1: Dry until Sunday.
	// call-2-1 forecast ran: Dry until Sunday.
	//
	// <system-reminder>You have just made this exact call several times. Before you make it again, say what could be different this time.</system-reminder>
	// call-3-1 write_plan ran: Written.
	// call-3-2 schedule ran: Scheduled.
	//
	// harvest has 12 entries, 0 of them inherited
	//   plan.md: Pick on Friday.
	//   cron "0 7 * * 1-5": Post the forecast (a clone: false)
	//
	// rainy has 12 entries, 12 of them inherited
	//   plan.md: Pick on Monday.
	//   cron "0 7 * * 1-5": Post the forecast (a clone: true)
}
