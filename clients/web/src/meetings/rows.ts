/** Whether events of this type have a row of their own in the timeline. */
export const isMeetingRow = (type: string) => /^(meeting\.(?!agenda)|floor\.(mode|grant)$|(round|vote)\.(open|close)$)/.test(type);
