export const MINUTE_MS = 60_000;
export const DAY_MS = 86_400_000;

export const pause = (ms: number) => new Promise<void>((resolve) => setTimeout(resolve, ms));
