export {
  BusyError,
  ConflictError,
  DiskFullError,
  FellBehindError,
  ForbiddenError,
  InvalidError,
  LeaseLostError,
  NotFoundError,
  PreconditionFailedError,
  StemmaError,
  TooLargeError,
  UnauthorizedError,
  UnreachableError,
} from "./errors.js";
export type * from "./generated/schema.js";
export type { Body, Input, Operation, Output, Query } from "./operations.js";
export type { ChannelRef } from "./resources/channels.js";
export type { TurnHandler, TurnOutcome, TurnScope } from "./resources/turn-scope.js";
export type { RunOptions, TurnEvent } from "./resources/turns.js";
export type { Run } from "./run.js";
export type { SqlRow, SqlValue } from "./sql.js";
export { Stemma, type StemmaOptions } from "./stemma.js";
export type { CallOptions } from "./transport.js";
