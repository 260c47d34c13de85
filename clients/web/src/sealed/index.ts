// The screens of encrypted rooms. Their member is in member.ts, which loads apart from these.

export { OwnDevices } from "./history.tsx";
export { EncryptionPanel } from "./panel.tsx";
