"""The blocking client. All but its runtime is generated from the asyncio one."""
