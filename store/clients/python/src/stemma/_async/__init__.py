"""The asyncio client. tools/generate.py makes the blocking one from it, so edit only this one."""
