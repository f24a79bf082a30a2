import { Component, type ReactNode } from "react";
import { Failure } from "../ui/status";

interface State {
  at?: string;
  error?: unknown;
}

/** Keeps a screen that cannot be drawn from taking the whole page with it. */
export class Boundary extends Component<{ at: string; children: ReactNode }, State> {
  override state: State = {};

  /** Another address gets another try. */
  static getDerivedStateFromProps = ({ at }: { at: string }, state: State) => (at === state.at ? null : { at, error: undefined });

  static getDerivedStateFromError = (error: unknown) => ({ error });

  override render() {
    return this.state.error ? <Failure error={this.state.error} title="This page could not be shown" /> : this.props.children;
  }
}
