/** A set of objects that is applied, pruned and destroyed together, within one cluster. */
export interface Stack {
  name: string;
  /** The home namespace: it holds the inventory's copy, and objects that name no namespace. */
  namespace: string;
}
