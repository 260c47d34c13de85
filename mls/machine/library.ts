// What groups, and the engine's tests, use of ts-mls. Its index is avoided, since that brings in every cipher suite.

export { defaultClientConfig } from "ts-mls/clientConfig.js";
export { createGroup, decodeGroupState, encodeGroupState, joinGroup, makePskIndex } from "ts-mls/clientState.js";
export { createCommit } from "ts-mls/createCommit.js";
export { createApplicationMessage } from "ts-mls/createMessage.js";
export { refhash } from "ts-mls/crypto/hash.js";
export { decryptWithLabel, encryptWithLabel } from "ts-mls/crypto/hpke.js";
export { deriveSecret, deriveTreeSecret, expandWithLabel } from "ts-mls/crypto/kdf.js";
export { signWithLabel, verifyWithLabel } from "ts-mls/crypto/signature.js";
export { generateKeyPackageWithKey } from "ts-mls/keyPackage.js";
export { defaultLifetime } from "ts-mls/lifetime.js";
export { decodeMlsMessage, encodeMlsMessage } from "ts-mls/message.js";
export { decryptSenderData } from "ts-mls/privateMessage.js";
export { processMessage, processPrivateMessage } from "ts-mls/processMessages.js";
export { emptyPskIndex } from "ts-mls/pskIndex.js";
export { decodeRatchetTree } from "ts-mls/ratchetTree.js";
